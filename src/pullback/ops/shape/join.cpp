#include "pullback/ops/shape/join.h"

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/index.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// A weak scalar would stop being weak when it gains an axis, so the dtype is settled first.
Array concat_each(Array (*prepare)(const Array&), Arrays arrays, int axis) {
  const DType dtype = result_type(arrays);
  for (Array& x : arrays) {
    x = prepare(astype(x, dtype));
  }
  return concat(arrays, axis);
}

Array as_columns(const Array& x) { return x.rank() < 2 ? expand_dims(atleast_1d(x), 1) : x; }

int checked_split(std::string_view caller, const Array& x, std::int64_t sections, int axis) {
  if (sections < 1) {
    throw ValueError(caller, ": there must be at least one section, not ", sections, ".");
  }
  return detail::checked_axis(caller, axis, x.rank());
}

}  // namespace

Array atleast_1d(const Array& x) { return x.rank() < 1 ? expand_dims(x) : x; }
Array atleast_2d(const Array& x) { return x.rank() < 2 ? expand_dims(atleast_1d(x)) : x; }
Array atleast_3d(const Array& x) { return x.rank() < 3 ? expand_dims(atleast_2d(x), 2) : x; }

Array hstack(const Arrays& arrays) {
  return concat(arrays, !arrays.empty() && arrays[0].rank() > 1 ? 1 : 0);
}

Array vstack(const Arrays& arrays) { return concat_each(atleast_2d, arrays, 0); }
Array dstack(const Arrays& arrays) { return concat_each(atleast_3d, arrays, 2); }
Array column_stack(const Arrays& arrays) { return concat_each(as_columns, arrays, 1); }

Array append(const Array& x, const Array& values, std::optional<int> axis) {
  return axis ? concat({x, values}, *axis) : concat_each(ravel, {x, values}, 0);
}

Arrays unstack(const Array& x, int axis) {
  axis = detail::checked_axis("unstack", axis, x.rank());
  Arrays parts;
  parts.reserve(x.shape(axis).fixed());
  for (std::int64_t i = 0; i < x.shape(axis).fixed(); ++i) {
    parts.push_back(squeeze(slice(x, axis, i, 1), {axis}));
  }
  return parts;
}

Arrays split(const Array& x, std::int64_t sections, int axis) {
  axis = checked_split("split", x, sections, axis);
  const Size each = x.shape(axis) / sections;
  detail::require(equal(each * sections, x.shape(axis)), ErrorKind::shape,
                  "split: an axis of size {} has no {} equal parts. Use `array_split`.",
                  {x.shape(axis), sections});
  Arrays parts;
  parts.reserve(sections);
  for (std::int64_t i = 0; i < sections; ++i) {
    parts.push_back(slice(x, axis, each * i, each));
  }
  return parts;
}

Arrays array_split(const Array& x, std::int64_t sections, int axis) {
  axis = checked_split("array_split", x, sections, axis);
  const Size each = x.shape(axis) / sections;
  const Size longer = x.shape(axis) - each * sections;
  Shape places;
  places.reserve(sections);
  for (std::int64_t i = 1; i < sections; ++i) {
    places.push_back(each * i + min_size(i, longer));
  }
  return split_at(x, places, axis);
}

Arrays split_at(const Array& x, const Shape& places, int axis) {
  Indices indices(detail::checked_axis("split", axis, x.rank()) + 1, Range{});
  Arrays parts;
  for (std::size_t i = 0; i <= places.size(); ++i) {
    indices.back() = Range{i > 0 ? std::optional(places[i - 1]) : std::nullopt,
                           i < places.size() ? std::optional(places[i]) : std::nullopt};
    parts.push_back(index(x, indices));
  }
  return parts;
}

}  // namespace pullback
