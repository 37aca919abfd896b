// Operations that arrange elements without changing them. A negative axis counts from the end.
#pragma once

#include <string_view>
#include <vector>

#include "pullback/graph/array.h"

namespace pullback {

using Axes = std::vector<int>;

// One size may be -1, and is then worked out from the others.
Array reshape(const Array& x, const Shape& shape);
Array ravel(const Array& x);
Array permute_dims(const Array& x, const Axes& axes);
Array moveaxis(const Array& x, int source, int destination);
Array swapaxes(const Array& x, int first, int second);
Array matrix_transpose(const Array& x);
Array expand_dims(const Array& x, int axis = 0);
Array squeeze(const Array& x, const Axes& axes);

// Only a size that is fixed at 1 broadcasts. Other sizes must agree, at run time if need be.
Array broadcast_to(const Array& x, const Shape& shape);
Arrays broadcast_arrays(const Arrays& arrays);

// A scalar counts as one element.
Array concat(const Arrays& arrays, int axis = 0);
Array stack(const Arrays& arrays, int axis = 0);

// The `count` slices start, start + step, ... along `axis`, which must all exist.
Array slice(const Array& x, int axis, const Size& start, const Size& count, std::int64_t step = 1);
// The transpose of `slice`: zeros of length `total` along `axis`, with `x` at those places.
Array unslice(const Array& x, int axis, const Size& start, const Size& total,
              std::int64_t step = 1);

// Of the last two axes. A positive offset is above the main diagonal.
Array diagonal(const Array& x, std::int64_t offset = 0);
// The transpose of `diagonal`: square matrices with the last axis of `x` on their diagonal.
Array diagonal_matrix(const Array& x);
Array tril(const Array& x, std::int64_t k = 0);
Array triu(const Array& x, std::int64_t k = 0);

namespace detail {

// `axis` in [0, rank), or a ShapeError that names `caller`.
int checked_axis(std::string_view caller, int axis, int rank);

// Output axis j is axis sources[j] of `x`, or where that is `new_axis`, repeats `x` as often as the
// next of `sizes` says. Axes of `x` that are left out must have size 1.
inline constexpr int new_axis = -1;
Array rearrange(const Array& x, Axes sources, const Shape& sizes = {});

// The scalar that `x` is known to repeat along one axis or more, or else undefined.
Array repeated_scalar(const Array& x);

// `x`, with its `count` axes from `first` on replaced by axes of the given sizes.
Array regroup(const Array& x, int first, int count, const Shape& sizes);

// The shape that all of `shapes` broadcast to. Sizes that may differ are left to `broadcast_as`.
Shape broadcast_shapes(std::string_view caller, const std::vector<Shape>& shapes);
// `broadcast_to`, with errors that name `caller`.
Array broadcast_as(std::string_view caller, const Array& x, const Shape& shape);

}  // namespace detail
}  // namespace pullback
