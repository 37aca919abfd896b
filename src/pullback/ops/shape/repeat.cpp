#include "pullback/ops/shape/repeat.h"

#include <algorithm>
#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/index.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/cumulative.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

Array roll_along(const Array& x, const Size& shift, int axis) {
  const Size& length = x.shape(axis);
  const Array wrapped = remainder(shift, max_size(length, 1));
  if (!shift.is_fixed()) {  // It may differ between the members of a `vmap`, as no size may.
    const Array sources = arange(length) - wrapped;
    return detail::gather(x, where(sources < 0, sources + length, sources), axis);
  }
  const Size moved(wrapped);
  const Size stays = length - moved;
  const Array rolled = concat({slice(x, axis, stays, moved), slice(x, axis, 0, stays)}, axis);
  return conform(rolled, axis, length, [] { return "roll"; });
}

Size checked_count(std::string_view caller, const Size& count) {
  detail::require(greater_equal(count, 0), ErrorKind::value,
                  text(caller, ": the count {} is negative."), {count});
  return count;
}

// `count` copies of each slice along `axis` if `each`, and otherwise of the whole.
Array copies(const Array& x, int axis, const Size& count, bool each) {
  const int added = each ? axis + 1 : axis;
  Shape shape = x.shape();
  shape.insert(shape.begin() + added, count);
  return detail::regroup(broadcast_to(expand_dims(x, added), shape), axis, 2,
                         {x.shape(axis) * count});
}

Array integers(std::string_view caller, const Array& x) {
  if (is_floating(x.dtype()) && x.shape() != Shape{0}) {
    throw TypeError(caller, ": counts must be integers, but these are ", x.dtype(), ".");
  }
  return astype(x, DType::int64);
}

// The element of an axis of size `length` that each position, within it or beyond, repeats.
Array pad_sources(const Array& positions, const Size& length, PadMode mode) {
  if (mode == PadMode::edge) {
    return minimum(maximum(positions, 0), length - 1);
  }
  if (mode == PadMode::wrap) {
    return remainder(positions, length);
  }
  const Size period = mode == PadMode::reflect ? max_size(length * 2 - 2, 1) : length * 2;
  const Array phase = remainder(positions, period);
  return minimum(phase, (mode == PadMode::reflect ? period : period - 1) - phase);
}

}  // namespace

Array transpose(const Array& x, const std::optional<Axes>& axes) {
  Axes reversed = detail::checked_axes("transpose", std::nullopt, x.rank());
  std::reverse(reversed.begin(), reversed.end());
  return permute_dims(x, axes.value_or(reversed));
}

Array flip(const Array& x, const std::optional<Axes>& axes) {
  Array flipped = x.with_weak(false);
  for (const int axis : detail::checked_axes("flip", axes, x.rank())) {
    flipped = slice(flipped, axis, x.shape(axis) - 1, x.shape(axis), -1);
  }
  return flipped;
}

Array roll(const Array& x, const Shape& shifts, const std::optional<Axes>& axes) {
  if (!axes) {
    return detail::regroup(roll(ravel(x), shifts, Axes{0}), 0, 1, x.shape());
  }
  const std::size_t count = shifts.size() == 1 ? axes->size() : shifts.size();
  if (axes->size() != count && axes->size() != 1) {
    throw ValueError("roll: the shifts ", shifts, " do not fit the axes ", *axes, ".");
  }
  Array rolled = x;
  for (std::size_t i = 0; i < count; ++i) {
    rolled = roll_along(rolled, shifts[i % shifts.size()],
                        detail::checked_axis("roll", (*axes)[i % axes->size()], x.rank()));
  }
  return rolled;
}

Array repeat(const Array& x, const Array& repeats, std::optional<int> axis) {
  const Array line = axis && x.rank() > 0 ? x : ravel(x);
  const int along = detail::checked_axis("repeat", axis.value_or(0), line.rank());
  Array counts = integers("repeat", repeats);
  if (counts.rank() == 0 || counts.shape() == Shape{1}) {
    return copies(line, along, checked_count("repeat", Size(reshape(counts, {}))), true);
  }
  counts = detail::broadcast_as("repeat", counts, {line.shape(along)});
  detail::require(all(counts >= 0), ErrorKind::value, "repeat: a count is negative.");
  const Array ends = cumsum(counts);
  detail::require(all(ends >= 0), ErrorKind::shape, "repeat: the counts give too many elements.");
  const Array sources = searchsorted(ends, arange(Size(sum(counts))), Side::right);
  return detail::gather(line, sources, along);
}

Array tile(const Array& x, const Shape& repetitions) {
  const int count = static_cast<int>(repetitions.size());
  Array tiled = detail::regroup(x, 0, 0, Shape(std::max(count - x.rank(), 0), 1));
  for (int i = 0; i < count; ++i) {
    tiled = copies(tiled, tiled.rank() - count + i, checked_count("tile", repetitions[i]), false);
  }
  return tiled;
}

Arrays meshgrid(const Arrays& vectors, GridIndexing indexing, bool sparse) {
  const std::size_t rank = vectors.size();
  Arrays grids;
  for (std::size_t k = 0; k < rank; ++k) {
    Axes sources(rank, detail::new_axis);
    sources[indexing == GridIndexing::xy && rank > 1 && k < 2 ? 1 - k : k] = 0;
    grids.push_back(detail::rearrange(ravel(vectors[k]), std::move(sources), Shape(rank - 1, 1)));
  }
  return sparse ? grids : broadcast_arrays(grids);
}

Array pad(const Array& x, const Array& widths, PadMode mode, const Array& constants) {
  const Array sides = detail::broadcast_as("pad", integers("pad", widths), {x.rank(), 2});
  const Array fills = detail::broadcast_as("pad", astype(constants, x.dtype()), {x.rank(), 2});
  if (constants.is_traced() && is_floating(constants.dtype()) && !is_inexact(x.dtype())) {
    throw TypeError("pad: traced floats would be truncated in an array of ", x.dtype(), ".");
  }
  Array padded = x;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const int along = static_cast<int>(axis);
    const Size before = checked_count("pad", Size(index(sides, {axis, 0})));
    const Size after = checked_count("pad", Size(index(sides, {axis, 1})));
    const Size& length = x.shape(along);
    const auto filled = [&](std::int64_t side, const Size& width) {
      Shape shape = padded.shape();
      shape[axis] = width;
      return full(shape, index(fills, {axis, side}));
    };
    if (before == 0 && after == 0) {
      continue;
    }
    if (mode == PadMode::constant) {
      padded = concat({filled(0, before), padded, filled(1, after)}, along);
      continue;
    }
    detail::require(greater(length, 0) | equal(before + after, 0), ErrorKind::value,
                    text("pad: axis ", axis, " is empty, so it can only be padded by a constant."));
    const auto margin = [&](const Size& first, const Size& width) {
      return detail::gather(padded, pad_sources(arange(width) + first, length, mode), along);
    };
    padded = concat({margin(Size(0) - before, before), padded, margin(length, after)}, along);
  }
  return padded;
}

}  // namespace pullback
