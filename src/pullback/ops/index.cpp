#include "pullback/ops/index.h"

#include <algorithm>
#include <utility>

#include "pullback/ops/arithmetic.h"
#include "pullback/ops/shape.h"
#include "pullback/ops/size.h"
#include "pullback/ops/take.h"

namespace pullback {
namespace {

constexpr std::string_view caller = "indexing";

template <class Kind>
bool is(const Index& index) {
  return std::holds_alternative<Kind>(index);
}

// A bound of a range as Python reads it: counted from the end if negative, then clamped.
Size resolve_bound(const Size& bound, const Size& length, const Size& low, const Size& high) {
  if (!bound.is_fixed()) {
    const Size wrapped(where(less(bound, 0), bound + length, bound));
    return min_size(max_size(wrapped, low), high);
  }
  if (bound == 0 && low == 0) {
    return 0;
  }
  return bound.fixed() < 0 ? max_size(bound + length, low) : min_size(bound, high);
}

Array apply_range(const Array& x, int axis, const Range& range) {
  if (range.step == 0) {
    throw ValueError(caller, ": the step of a slice must not be zero.");
  }
  const Size& length = x.shape(axis);
  const bool up = range.step > 0;
  const Size low = up ? 0 : -1;
  const Size high = length + low;
  const Size start = range.start ? resolve_bound(*range.start, length, low, high) : up ? low : high;
  const Size stop = range.stop ? resolve_bound(*range.stop, length, low, high) : up ? high : low;
  Size span = length;
  if (range.start || range.stop) {
    span = max_size(up ? stop - start : start - stop, 0);
  }
  const std::int64_t stride = up ? range.step : -range.step;
  return slice(x, axis, start, stride == 1 ? span : (span - 1) / stride + 1, range.step);
}

Size resolve_integer(std::int64_t index, const Size& length) {
  if (length.is_fixed() && index >= -length.fixed() && index < length.fixed()) {
    return index < 0 ? index + length.fixed() : index;
  }
  return Size(detail::checked_indices(caller, index, length));
}

// Replaces the ellipsis, written or implied at the end, with whole ranges.
Indices without_ellipsis(const Array& x, Indices indices) {
  const auto ellipses = std::count_if(indices.begin(), indices.end(), is<Ellipsis>);
  const auto used =
      std::ssize(indices) - ellipses - std::count_if(indices.begin(), indices.end(), is<NewAxis>);
  if (ellipses > 1) {
    throw IndexError(caller, ": an index may have only one ellipsis.");
  }
  if (used > x.rank()) {
    throw IndexError(caller, ": ", used, " indices are too many for shape ", x.shape(), ".");
  }
  auto place = std::find_if(indices.begin(), indices.end(), is<Ellipsis>);
  place = ellipses > 0 ? indices.erase(place) : place;
  indices.insert(place, x.rank() - used, Range{});
  return indices;
}

// As in NumPy, the axes of the index arrays go where those stand if they are adjacent, with any
// integers among them, and otherwise first.
bool arrays_are_adjacent(const Indices& indices) {
  const auto picks = [](const Index& index) { return is<Array>(index) || is<std::int64_t>(index); };
  const auto first = std::find_if(indices.begin(), indices.end(), picks);
  return std::none_of(std::find_if_not(first, indices.end(), picks), indices.end(), picks);
}

// Several arrays are one gather from their axes, merged.
Array apply_arrays(const Array& x, const Axes& axes, const Arrays& arrays, bool adjacent) {
  const int first = axes[0];
  Array table = x;
  Array flat;
  Size merged = 1;
  for (int k = 0; k < std::ssize(axes); ++k) {
    const Size& length = x.shape(axes[k]);
    const Array checked = detail::checked_indices(caller, arrays[k], length);
    try {
      flat = k == 0 ? checked : flat * length + checked;
    } catch (const ShapeError&) {
      throw IndexError(caller, ": index arrays of shapes ", flat.shape(), " and ", checked.shape(),
                       " do not broadcast.");
    }
    table = moveaxis(table, axes[k], first + k);
    merged = merged * length;
  }
  table = detail::regroup(table, first, static_cast<int>(axes.size()), {merged});
  return adjacent ? detail::take_checked(table, flat, first)
                  : detail::take_checked(moveaxis(table, first, 0), flat, 0);
}

}  // namespace

Array index(const Array& x, const Indices& indices) {
  Array sliced = x;
  Axes sources;
  Shape new_sizes;
  Axes array_axes;
  Arrays arrays;
  int axis = 0;
  for (const Index& item : without_ellipsis(x, indices)) {
    if (is<NewAxis>(item)) {
      sources.push_back(detail::new_axis);
      new_sizes.emplace_back(1);
      continue;
    }
    if (const auto* integer = std::get_if<std::int64_t>(&item)) {
      sliced = slice(sliced, axis, resolve_integer(*integer, x.shape(axis)), 1);
    } else if (const auto* range = std::get_if<Range>(&item)) {
      sliced = apply_range(sliced, axis, *range);
      sources.push_back(axis);
    } else {
      array_axes.push_back(static_cast<int>(sources.size()));
      arrays.push_back(std::get<Array>(item));
      sources.push_back(axis);
    }
    ++axis;
  }
  sliced = detail::rearrange(sliced, std::move(sources), new_sizes);
  return arrays.empty() ? sliced
                        : apply_arrays(sliced, array_axes, arrays, arrays_are_adjacent(indices));
}

}  // namespace pullback
