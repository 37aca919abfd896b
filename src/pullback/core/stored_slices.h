// Kernels on tensors that are stored as slices, at the cost of what is stored.
#pragma once

#include <string_view>

#include "pullback/core/function_ref.h"
#include "pullback/core/tensor.h"

namespace pullback::detail {

// Slices with the indices and length of `like`, but these values, in which the axis is `axis`.
Tensor with_values(const Tensor& like, const Tensor& values, int axis);

// The slices of `stored` at a vector of `indices` along its own axis, zero where it has none.
Tensor look_up_slices(const Tensor& stored, const Tensor& indices);

// A row-major reshape. It stays slices if the axis is not among the `count` that change from
// `first` on, or if those merge into one.
Tensor reshape_slices(const Tensor& stored, int first, int count, const Dims& dims);

// An elementwise computation, on inputs of shape `dims` or of rank 0. An output may have been
// summed over its last axes unless `keep_terms` is set.
using ElementwiseRun =
    FunctionRef<Tensors(const Tensors& inputs, const Dims& dims, bool keep_terms)>;

// `run` on inputs of which some are slices. If the others are constant along that axis and it takes
// zeros to zeros, as sums, scalings and squares do, the outputs are slices too. Otherwise the
// inputs are made dense, in the name of `reader`.
Tensors run_on_slices(Tensors inputs, const Dims& dims, std::string_view reader,
                      ElementwiseRun run);

bool has_slices(const Tensors& tensors);

}  // namespace pullback::detail
