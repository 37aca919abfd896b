// Kernels that move slices along one axis, and the switch that forbids making them dense.
#pragma once

#include <string_view>

#include "pullback/core/tensor.h"

namespace pullback {

namespace sparse {

// During the scope, whatever would make slices dense on this thread raises DenseError.
class Strict {
 public:
  Strict();
  Strict(const Strict&) = delete;
  Strict& operator=(const Strict&) = delete;
  ~Strict();
};

}  // namespace sparse

namespace detail {

// Whether this thread is within a `sparse::Strict`.
bool forbids_densifying();
// Raises under `sparse::Strict`.
void note_densifying(std::string_view reader, const Dims& dims);

// An index for a slice that belongs elsewhere. Reading it gives any slice, and adding drops it.
inline constexpr std::int64_t no_slice = -1;

Tensor index_tensor(const Dims& indices);

// In all three, `indices` is int64, and in range or `no_slice`. Its last axis runs along `axis`,
// and any others are the first axes of the data: each of those members has indices of its own.

Tensor take_slices(const Tensor& x, const Tensor& indices, int axis);

// Adds in the order of the indices. `target` is row-major.
void add_slices(const Tensor& target, const Tensor& values, const Tensor& indices, int axis);

// Sorts a vector of indices and sums the slices of those that repeat, in their order.
TensorSlices merge_slices(const Tensor& values, const Tensor& indices, int axis);

}  // namespace detail
}  // namespace pullback
