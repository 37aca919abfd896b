#include "pullback/ops/reduce/missing.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/cumulative.h"
#include "pullback/ops/reduce/statistics.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

Array with_gaps_as(double fill, const Array& x) {
  return is_inexact(x.dtype()) ? where(isnan(x), fill, x) : x;
}

Array extreme(std::string_view caller, decltype(max) extremum, double worst, const Array& x,
              const ReducedAxes& axes, bool keepdims) {
  const Axes checked = detail::checked_axes(caller, axes, x.rank());
  const Array found = extremum(with_gaps_as(worst, x), checked, keepdims);
  return is_inexact(x.dtype()) ? where(all(isnan(x), checked, keepdims), not_a_number, found)
                               : found;
}

// A gap never wins, though it ties with an infinity. The comparison is of an array with its own
// extreme, which a solve knows to change only with the winner.
Array place_of_extreme(std::string_view caller, decltype(max) extremum, double worst,
                       const Array& x, std::optional<int> axis, bool keepdims) {
  const Axes axes =
      detail::checked_axes(caller, axis ? ReducedAxes(Axes{*axis}) : std::nullopt, x.rank());
  detail::require(all(any(~isnan(x), axes)), ErrorKind::value,
                  text(caller, ": a line is empty or all NaN, so it has no such element."));
  const Array filled = with_gaps_as(worst, x);
  const Array wins = (filled == extremum(filled, axes, true)) & ~isnan(x);
  return argmax(astype(wins, DType::int32), axis, keepdims);
}

// The elements of each reduced line in order, along a last axis that is not empty. NaN sorts last.
Array sorted_lines(std::string_view caller, const Array& x, const ReducedAxes& axes,
                   bool keepdims) {
  const Axes reduced = detail::checked_axes(caller, axes, x.rank());
  const int count = static_cast<int>(reduced.size());
  Axes sources;
  Size length = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::binary_search(reduced, axis)) {
      length = length * x.shape(axis);
      sources.insert(sources.end(), keepdims ? 1 : 0, detail::new_axis);
    } else {
      sources.push_back(axis);
    }
  }
  const int kept = static_cast<int>(sources.size());
  sources.insert(sources.end(), reduced.begin(), reduced.end());
  const Array moved = detail::rearrange(x, std::move(sources), Shape(keepdims ? count : 0, 1));
  Array lines = sort(detail::regroup(moved, kept, count, {length}));
  if (length.is_fixed() && length != 0) {
    return lines;
  }
  if (!is_inexact(x.dtype())) {
    detail::require(greater(length, 0), ErrorKind::value,
                    text(caller, ": an empty axis of ", x.type(), " has no element to pick."));
    return lines;
  }
  Shape one_more = lines.shape();
  one_more.back() = 1;
  return concat({lines, full(one_more, not_a_number, x.dtype())}, -1);
}

// Where the quantile `q` lies among `n` sorted numbers, counted from 0. It may be beyond the ends.
Array position_of(const Array& q, const Array& n, QuantileMethod method) {
  // The number of rank k is the quantile (k - alpha) / (n + 1 - alpha - beta).
  const auto plotted = [&](double alpha, double beta) {
    return n * q + (alpha + q * (1 - alpha - beta)) - 1;
  };
  switch (method) {
    case QuantileMethod::lower:
      return floor((n - 1) * q);
    case QuantileMethod::higher:
      return ceil((n - 1) * q);
    case QuantileMethod::nearest:
      return rint((n - 1) * q);
    case QuantileMethod::inverted_cdf:
      return ceil(n * q) - 1;
    case QuantileMethod::closest_observation:
      return rint(n * q) - 1;
    case QuantileMethod::averaged_inverted_cdf:
      return (ceil(n * q) - 1 + floor(n * q)) / 2;
    case QuantileMethod::midpoint:
      return (floor((n - 1) * q) + ceil((n - 1) * q)) / 2;
    case QuantileMethod::interpolated_inverted_cdf:
      return plotted(0, 1);
    case QuantileMethod::hazen:
      return plotted(0.5, 0.5);
    case QuantileMethod::weibull:
      return plotted(0, 0);
    case QuantileMethod::median_unbiased:
      return plotted(1.0 / 3, 1.0 / 3);
    case QuantileMethod::normal_unbiased:
      return plotted(0.375, 0.375);
    default:
      return (n - 1) * q;
  }
}

// The point at `fraction` of the way. At 0 it is `low`, even if `high` is infinite.
Array between(const Array& low, const Array& high, const Array& fraction) {
  if (low.is_complex()) {
    return Array::of_parts(between(low.part(0), high.part(0), fraction),
                           between(low.part(1), high.part(1), fraction));
  }
  return chain(1 - fraction, low) + chain(fraction, high);
}

Array quantiles(std::string_view caller, const Array& x, const Array& q, const ReducedAxes& axes,
                bool keepdims, QuantileMethod method) {
  const bool picks = method <= QuantileMethod::closest_observation;
  const Array lines =
      sorted_lines(caller, picks ? x : astype(x, result_type({x, 1.0})), axes, keepdims);
  const Array count = sum(~isnan(lines), Axes{-1}, true);
  const Array last = maximum(count - 1, 0);
  const Array free = position_of(ravel(astype(q, DType::float64)), count, method);
  const Array position = where(free < 0, 0, where(free > last, last, free));
  const Array below = astype(position, DType::int64);
  Array found = take_along_axis(lines, below);
  if (!picks) {
    found = between(found, take_along_axis(lines, minimum(below + 1, last)),
                    astype(position - below, real_dtype(result_type({lines, q}))));
  }
  if (is_inexact(found.dtype())) {
    found = where(count > 0, found, not_a_number);
  }
  return detail::regroup(moveaxis(found, -1, 0), 0, 1, q.shape());
}

void require_quantiles(std::string_view caller, const Array& x, const Array& q, int whole) {
  if (x.is_complex() || q.is_complex()) {
    throw TypeError(caller, ": `", q.is_complex() ? "q" : "a", "` must be real, but is complex.");
  }
  detail::require(all((q >= 0) & (q <= whole)), ErrorKind::value,
                  text(caller, ": `q` must be in [0, ", whole, "]."));
}

}  // namespace

Array nanmax(const Array& x, const ReducedAxes& axes, bool keepdims) {
  return extreme("nanmax", max, -infinity, x, axes, keepdims);
}

Array nanmin(const Array& x, const ReducedAxes& axes, bool keepdims) {
  return extreme("nanmin", min, infinity, x, axes, keepdims);
}

Array nanargmax(const Array& x, std::optional<int> axis, bool keepdims) {
  return place_of_extreme("nanargmax", max, -infinity, x, axis, keepdims);
}

Array nanargmin(const Array& x, std::optional<int> axis, bool keepdims) {
  return place_of_extreme("nanargmin", min, infinity, x, axis, keepdims);
}

Array nanprod(const Array& x, const ReducedAxes& axes, bool keepdims) {
  return prod(with_gaps_as(1, x), detail::checked_axes("nanprod", axes, x.rank()), keepdims);
}

Array nancumsum(const Array& x, std::optional<int> axis) {
  return cumsum(with_gaps_as(0, x), axis);
}

Array nancumprod(const Array& x, std::optional<int> axis) {
  return cumprod(with_gaps_as(1, x), axis);
}

Array nanvar(const Array& x, const ReducedAxes& axes, const Array& correction, bool keepdims) {
  const Axes checked = detail::checked_axes("nanvar", axes, x.rank());
  if (!is_inexact(x.dtype())) {
    return var(x, checked, correction, keepdims);
  }
  if (correction.rank() > 0) {
    throw ShapeError("The correction of a variance must be a scalar.");
  }
  const Array is_gap = isnan(x);
  const Array deviations = where(is_gap, 0, x - nanmean(x, checked, true));
  const Array squares =
      x.is_complex() ? square(deviations.part(0)) + square(deviations.part(1)) : square(deviations);
  const Array freedom = astype(sum(~is_gap, checked, keepdims) - correction, squares.dtype());
  return sum(squares, checked, keepdims) / where(freedom > 0, freedom, not_a_number);
}

Array nanstd(const Array& x, const ReducedAxes& axes, const Array& correction, bool keepdims) {
  return sqrt(nanvar(x, detail::checked_axes("nanstd", axes, x.rank()), correction, keepdims));
}

Array nanmedian(const Array& x, const ReducedAxes& axes, bool keepdims) {
  return quantiles("nanmedian", x, 0.5, axes, keepdims, QuantileMethod::linear);
}

Array nanquantile(const Array& x, const Array& q, const ReducedAxes& axes, bool keepdims,
                  QuantileMethod method) {
  require_quantiles("nanquantile", x, q, 1);
  return quantiles("nanquantile", x, q, axes, keepdims, method);
}

Array nanpercentile(const Array& x, const Array& q, const ReducedAxes& axes, bool keepdims,
                    QuantileMethod method) {
  require_quantiles("nanpercentile", x, q, 100);
  return quantiles("nanpercentile", x, q / 100, axes, keepdims, method);
}

}  // namespace pullback
