// Gathers along one axis, and their transposes.
#pragma once

#include <optional>
#include <string_view>

#include "pullback/graph/op.h"

namespace pullback {

// The slices of `x` at `indices`, whose axes replace `axis`. A negative index wraps once, and one
// out of range raises IndexError. The cotangent of `x` is slices.
Array take(const Array& x, const Array& indices, int axis = 0);

// out[..., k, ...] = x[..., indices[..., k, ...], ...]. The other axes broadcast.
Array take_along_axis(const Array& x, const Array& indices, int axis = -1);

namespace detail {

// `indices` as int64 in [0, size). The check stays even if nothing reads the result.
Array checked_indices(std::string_view caller, const Array& indices, const Size& size);

// `take` for checked indices of shape (members..., k), where members are the first axes of `x`.
Array gather(const Array& x, const Array& indices, int axis);

// `take` for checked indices of any shape, and an axis that counts from the front.
Array take_checked(const Array& x, const Array& indices, int axis);

// If this application is a `gather` by one vector of indices, its axis.
std::optional<int> gathered_axis(const Op& op, const Arrays& inputs);

// The transpose of `gather`: dense zeros of length `size` along `axis`, with `values` added in.
Array scatter_add(const Array& values, const Array& indices, int axis, const Size& size);

// The array that a cotangent of slices stands for, stored as slices.
Array store_slices(const Cotangent& slices, const Size& size);

// The same, dense because the operation `reader` needs that. Raises under `sparse::Strict`.
Array densify_slices(const Cotangent& slices, const Size& size, std::string_view reader);

// The inputs with which an operation makes only the slices `indices` of its output, given what its
// `slicewise` has answered.
Arrays gather_inputs(const Arrays& inputs, const std::vector<int>& needs, const Array& indices);

}  // namespace detail
}  // namespace pullback
