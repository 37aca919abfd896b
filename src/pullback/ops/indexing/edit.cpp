#include "pullback/ops/indexing/edit.h"

#include <algorithm>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/index.h"
#include "pullback/ops/indexing/places.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/repeat.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// The slices before `stop`, then `middle` if it is defined, then those from `start` on.
Array spliced(const Array& x, int axis, const Size& stop, const Array& middle, const Size& start) {
  const Array head = slice(x, axis, 0, stop);
  const Array tail = slice(x, axis, start, x.shape(axis) - start);
  return concat(middle.defined() ? Arrays{head, middle, tail} : Arrays{head, tail}, axis);
}

}  // namespace

Array insert(const Array& x, const Array& places, const Array& values, std::optional<int> axis) {
  const Array line = axis ? x : ravel(x);
  const int along = detail::checked_axis("insert", axis.value_or(0), line.rank());
  const Size& length = line.shape(along);
  const bool is_mask = places.dtype() == DType::boolean;
  if (places.rank() > 1 || (is_mask && places.rank() == 0)) {
    throw ShapeError("insert: `obj` must be an integer or a vector, but is ", places.type(), ".");
  }
  const Array given =
      is_mask ? flatnonzero(places) : ravel(detail::as_indices("insert", "obj", places));
  const Array before = where(given < 0, add(given, length), given);
  detail::require(all((before >= 0) & less_equal(before, length)), ErrorKind::index,
                  "insert: an index is out of bounds for an axis of size {}.", {length});

  const bool is_one = before.shape(0) == 1;
  Array added = detail::regroup(astype(values, line.dtype()), 0, 0,
                                Shape(std::max(line.rank() - values.rank(), 0), 1));
  added = places.rank() == 0 ? moveaxis(added, 0, along) : added;
  Shape shape = line.shape();
  shape[along] = is_one ? added.shape(along) : before.shape(0);
  added = detail::broadcast_as("insert", added, shape);
  if (is_one && before.has_value()) {
    const Size place(reshape(before, {}));
    return spliced(line, along, place, added, place);
  }
  // A stable sort by place puts each new slice before the old one that it ties with.
  const Array order = argsort(concat({broadcast_to(before, {shape[along]}), arange(length)}));
  return take(concat({added, line}, along), order, along);
}

Array erase(const Array& x, const Array& places, std::optional<int> axis) {
  const Array line = axis ? x : ravel(x);
  const int along = detail::checked_axis("delete", axis.value_or(0), line.rank());
  const Size& length = line.shape(along);
  if (places.dtype() == DType::boolean) {
    const Array mask = conform(places, {length}, [&] {
      return text("delete: a mask of shape ", places.shape(), " does not fit an axis of size ",
                  length);
    });
    return take(line, flatnonzero(~mask), along);
  }
  const Array gone =
      detail::checked_indices("delete", ravel(detail::as_indices("delete", "obj", places)), length);
  if (gone.shape(0) != 1) {
    return take(line, flatnonzero(at(ones({length}, DType::boolean), {gone}).set(false)), along);
  }
  const Array place = reshape(gone, {});
  if (place.has_value()) {
    return spliced(line, along, Size(place), {}, Size(place) + 1);
  }
  const Array kept = arange(length - 1);
  return take(line, where(kept < place, kept, kept + 1), along);
}

Array rot90(const Array& x, std::int64_t k, const Axes& axes) {
  if (detail::checked_axes("rot90", axes, x.rank()).size() != 2) {
    throw ValueError("rot90: `axes` must name two axes, but is ", axes, ".");
  }
  const std::int64_t turns = (k % 4 + 4) % 4;
  if (turns % 2 == 0) {
    return turns == 0 ? x : flip(x, axes);
  }
  return swapaxes(flip(x, Axes{axes[turns == 1 ? 1 : 0]}), axes[0], axes[1]);
}

}  // namespace pullback
