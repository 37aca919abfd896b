#include "pullback/ops/indexing/selection.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/difference.h"
#include "pullback/ops/shape/size.h"

namespace pullback::detail {
namespace {

constexpr std::string_view caller = "indexing";

template <class Kind>
bool is(const Index& index) {
  return std::holds_alternative<Kind>(index);
}

bool is_mask(const Array& array) { return array.dtype() == DType::boolean; }

int axes_used(const Index& index) {
  if (const auto* array = std::get_if<Array>(&index); array != nullptr && is_mask(*array)) {
    return array->rank();
  }
  return is<NewAxis>(index) || is<Ellipsis>(index) ? 0 : 1;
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

// A range such as i:i + 3 keeps its size wherever i is, so it cannot be cut short at an end as
// Python's is. One that is measured from the axis's own length can, and is no window.
std::optional<Selection::Cut> resolve_window(const Range& range, std::int64_t step, int axis,
                                             const Size& length) {
  if (!range.start || !range.stop || range.start->is_fixed() || range.stop->is_fixed()) {
    return std::nullopt;
  }
  const Array start = *range.start;
  const Array stop = *range.stop;
  const std::int64_t span =
      (step > 0 ? known_difference(stop, start) : known_difference(start, stop)).value_or(0);
  if (span <= 0) {
    return std::nullopt;
  }
  const std::int64_t count = (span - 1) / std::abs(step) + 1;
  if (length.is_fixed() ? count > length.fixed() : known_difference(start, length).has_value()) {
    return std::nullopt;
  }
  const auto exists = [&](const Array& i) { return (i >= -Array(length)) & (i < Array(length)); };
  const Array fits =
      ((start < 0) == (stop < 0)) & exists(start) & exists(start + (count - 1) * step);
  require(fits, ErrorKind::index,
          text(caller, ": the range {}:{} does not hold ", count,
               " elements of an axis of size {}. Traced bounds a fixed distance apart are ",
               "not cut short at an end: pad the array, or limit a bound with `minimum`."),
          {start, stop, length});
  return Selection::Cut{axis, *range.start, count, step,
                        checked_indices(caller, arange(count) * step + start, length)};
}

Selection::Cut resolve_range(const Range& range, int axis, const Size& length) {
  if (range.step == 0) {
    throw ValueError(caller, ": the step of a slice must not be zero.");
  }
  // The lowest int64 has no negative, and selects what the next does.
  const std::int64_t step = std::max(range.step, -std::numeric_limits<std::int64_t>::max());
  if (std::optional<Selection::Cut> window = resolve_window(range, step, axis, length)) {
    return *std::move(window);
  }
  const bool up = range.step > 0;
  const Size low = up ? 0 : -1;
  const Size high = length + low;
  const Size start = range.start ? resolve_bound(*range.start, length, low, high) : up ? low : high;
  const Size stop = range.stop ? resolve_bound(*range.stop, length, low, high) : up ? high : low;
  Size span = length;
  if (range.start || range.stop) {
    span = max_size(up ? stop - start : start - stop, 0);
  }
  const std::int64_t stride = up ? step : -step;
  return {axis, start, stride == 1 ? span : (span - 1) / stride + 1, step};
}

Size resolve_integer(std::int64_t index, const Size& length) {
  if (length.is_fixed() && index >= -length.fixed() && index < length.fixed()) {
    return index < 0 ? index + length.fixed() : index;
  }
  return Size(checked_indices(caller, index, length));
}

// Replaces the ellipsis, written or implied at the end, with whole ranges.
Indices without_ellipsis(const Array& x, Indices indices) {
  const auto ellipses = std::count_if(indices.begin(), indices.end(), is<Ellipsis>);
  int used = 0;
  for (const Index& index : indices) {
    used += axes_used(index);
  }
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

// An open size is taken to be long.
double rough_volume(const Shape& shape) {
  double volume = 1;
  for (const Size& size : shape) {
    volume *= size.is_fixed() ? static_cast<double>(size.fixed()) : 1e4;
  }
  return volume;
}

}  // namespace

Selection::Selection(const Array& x, const Indices& indices) : shape_(x.shape()) {
  const bool adjacent = arrays_are_adjacent(indices);
  Axes picked;
  int axis = 0;
  for (const Index& item : without_ellipsis(x, indices)) {
    if (is<NewAxis>(item)) {
      sources_.push_back(new_axis);
    } else if (const auto* integer = std::get_if<std::int64_t>(&item)) {
      add_cut({axis, resolve_integer(*integer, x.shape(axis)), 1}, x.shape(axis));
    } else if (const auto* range = std::get_if<Range>(&item)) {
      add_cut(resolve_range(*range, axis, x.shape(axis)), x.shape(axis));
      sources_.push_back(axis);
    } else {
      axis_ = adjacent ? static_cast<int>(sources_.size()) : 0;
      add_pick(std::get<Array>(item), x, axis);
      for (int k = 0; k < axes_used(item); ++k) {
        picked.push_back(axis + k);
        merged_.push_back(x.shape(axis + k));
      }
    }
    axis += axes_used(item);
  }
  sources_.insert(sources_.begin() + axis_, picked.begin(), picked.end());
}

Array Selection::Cut::of(const Array& x) const {
  return window.defined() ? gather(x, window, axis) : slice(x, axis, start, count, step);
}

Array Selection::Cut::indices() const {
  return window.defined() ? window : arange(count) * step + start;
}

void Selection::add_cut(Cut cut, const Size& length) {
  if (cut.start != 0 || cut.count != length || cut.step != 1) {
    cuts_.push_back(std::move(cut));
  }
}

void Selection::add_pick(const Array& array, const Array& x, int first_axis) {
  if (!is_mask(array)) {
    picks_.push_back({array, x.shape(first_axis), first_axis});
    return;
  }
  const auto first = x.shape().begin() + first_axis;
  const Shape covered(first, first + array.rank());
  // As in NumPy, an axis of size zero fits any axis, and selects nothing.
  bool is_empty = false;
  for (int k = 0; k < array.rank(); ++k) {
    if (array.shape(k) == 0) {
      is_empty = true;
    } else if (array.shape(k) != covered[k]) {
      require(equal(array.shape(k), covered[k]), ErrorKind::index,
              text(caller, ": axis ", first_axis + k, " has size {}, but its mask has size {}."),
              {covered[k], array.shape(k)});
    }
  }
  const auto complaint = [] { return text(caller, ": a mask must fit its axes"); };
  const Array mask =
      is_empty ? zeros({0}, DType::int64) : ravel(conform(array, covered, complaint));
  picks_.push_back({mask, element_count(covered), first_axis});
}

Array Selection::arrange(const Array& sliced) const {
  const Shape ones(std::count(sources_.begin(), sources_.end(), new_axis), 1);
  const Array table = rearrange(sliced, sources_, ones);
  const int count = static_cast<int>(merged_.size());
  return gathers() ? regroup(table, axis_, count, {element_count(merged_)}) : table;
}

Array Selection::restore(const Array& table) const {
  Axes inverse(shape_.size(), new_axis);
  for (int j = 0; j < std::ssize(sources_); ++j) {
    if (sources_[j] != new_axis) {
      inverse[sources_[j]] = j;
    }
  }
  const Shape ones(std::count(inverse.begin(), inverse.end(), new_axis), 1);
  return rearrange(gathers() ? regroup(table, axis_, 1, merged_) : table, inverse, ones);
}

Array Selection::rows() const {
  Array flat;
  for (const auto& [array, length, axis] : picks_) {
    const Array own = is_mask(array) ? flatnonzero(array) : checked_indices(caller, array, length);
    try {
      flat = flat.defined() ? flat * length + own : own;
    } catch (const ShapeError&) {
      throw IndexError(caller, ": index arrays of shapes ", flat.shape(), " and ", own.shape(),
                       " do not broadcast.");
    }
  }
  return flat;
}

Array Selection::lone_mask() const {
  return picks_.size() == 1 && is_mask(picks_[0].array) ? picks_[0].array : Array();
}

bool Selection::has_mask() const {
  return std::ranges::any_of(picks_, [](const Pick& pick) { return is_mask(pick.array); });
}

bool Selection::straddles() const {
  return gathers() && !has_mask() && picks_.back().axis - picks_[0].axis >= std::ssize(picks_);
}

double Selection::share_of(const Cut& cut) const {
  return rough_volume({cut.count}) / std::max(rough_volume({shape_[cut.axis]}), 1.0);
}

double Selection::first_volume() const {
  return rough_volume(shape_) * (cuts_.empty() ? 1 : share_of(cuts_[0]));
}

double Selection::volume() const {
  double volume = rough_volume(shape_) / std::max(rough_volume(merged_), 1.0);
  for (const Cut& cut : cuts_) {
    volume *= share_of(cut);
  }
  return gathers() ? volume * rough_volume(rows().shape()) : volume;
}

void Selection::cut_narrowly() {
  const auto is_scalar = [](const Pick& pick) { return pick.array.rank() == 0; };
  if (!cuts_.empty() && !has_mask() && std::ranges::all_of(picks_, is_scalar)) {
    for (const auto& [array, length, axis] : std::exchange(picks_, {})) {
      add_cut({axis, 0, 1, 1, expand_dims(checked_indices(caller, array, length))}, length);
      std::erase(sources_, axis);
    }
    merged_.clear();
  }
  std::ranges::stable_sort(cuts_, {}, [this](const Cut& cut) { return share_of(cut); });
}

Array Selection::places() const {
  const int rank = static_cast<int>(shape_.size());
  Array of_cuts = zeros(Shape(rank, 1), DType::int64);
  Array of_picks = 0;
  for (int axis = 0; axis < rank; ++axis) {
    const Size stride = element_count(Shape(shape_.begin() + axis + 1, shape_.end()));
    const auto cut = std::ranges::find(cuts_, axis, &Cut::axis);
    if (const auto pick = std::ranges::find(picks_, axis, &Pick::axis); pick != picks_.end()) {
      of_picks = of_picks + checked_indices(caller, pick->array, pick->length) * stride;
    } else {
      const Array line = cut != cuts_.end() ? cut->indices() : arange(shape_[axis]);
      of_cuts = of_cuts + regroup(line * stride, 1, 0, Shape(rank - 1 - axis, 1));
    }
  }
  const Shape ones(std::ranges::count(sources_, new_axis), 1);
  Array table = rearrange(of_cuts, sources_, ones);
  if (!gathers()) {
    return table;
  }
  const int merged = static_cast<int>(merged_.size());
  return regroup(table, axis_, merged, Shape(of_picks.rank(), 1)) +
         regroup(of_picks, of_picks.rank(), 0, Shape(table.rank() - axis_ - merged, 1));
}

}  // namespace pullback::detail
