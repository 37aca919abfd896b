// Each function is one `searchsorted`, then gathers and a smooth formula, so that an ODE solve
// which freezes that operation sees a smooth function.
#include "pullback/ops/indexing/interpolate.h"

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/secants.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// The points, knots and values, checked and in one floating dtype.
struct Samples {
  Samples(std::string_view caller, const Array& x, const Array& xp, const Array& fp, int fewest) {
    const auto complaint = [&] {
      return text(caller, ": the knots must be a vector with one entry of the values for each, ",
                  "but the shapes are ", xp.shape(), " and ", fp.shape());
    };
    if (xp.rank() != 1 || fp.rank() == 0) {
      throw ShapeError(complaint(), ".");
    }
    count = xp.shape(0);
    detail::require(greater_equal(count, fewest), ErrorKind::value,
                    text(caller, ": there are {} knots, but it needs at least ", fewest, "."),
                    {count});
    if (x.is_complex() || xp.is_complex()) {
      throw TypeError(caller, ": only the values may be complex, not the points or the knots.");
    }
    const DType dtype = result_type({x, xp, fp, 1.0});
    points = astype(x, dtype);
    knots = astype(xp, dtype);
    values = conform(astype(fp, dtype), 0, count, complaint);
  }

  // `x`, with axes of size 1 for those of an entry of the values.
  [[nodiscard]] Array for_entries(const Array& x) const {
    return detail::regroup(x, x.rank(), 0, Shape(values.rank() - 1, 1));
  }

  // The differences of neighbours along the first axis.
  [[nodiscard]] Array steps(const Array& x) const {
    const Size intervals = count - 1;
    return slice(x, 0, 1, intervals) - slice(x, 0, 0, intervals);
  }

  Array points;
  Array knots;
  Array values;
  Size count;
};

// Brings everything into one period, and adds the neighbouring periods' nearest knots.
void wrap(Samples& samples, const Array& period) {
  detail::require(period != 0, ErrorKind::value, "interp: the period must not be zero.");
  const Array length = abs(astype(period, samples.knots.dtype()));
  const Array phases = remainder(samples.knots, length);
  const Array order = argsort(phases);
  const Size last = samples.count - 1;
  const auto extended = [&](const Array& x, const Array& shift) {
    const Array sorted = detail::gather(x, order, 0);
    return concat({slice(sorted, 0, last, 1) - shift, sorted, slice(sorted, 0, 0, 1) + shift});
  };
  samples.points = remainder(samples.points, length);
  samples.knots = extended(phases, length);
  samples.count = samples.knots.shape(0);
  samples.values = conform(extended(samples.values, 0), 0, samples.count, [] { return "interp"; });
}

}  // namespace

Array interp(const Array& x, const Array& knots, const Array& values,
             const InterpOptions& options) {
  if (values.is_complex()) {
    const auto of_part = [&](int k) {
      const auto own = [&](const Array& end) {
        return end.defined() ? astype(end, result_type({x, knots, values})).part(k) : end;
      };
      return interp(x, knots, values.part(k),
                    {own(options.left), own(options.right), options.period});
    };
    return Array::of_parts(of_part(0), of_part(1));
  }
  Samples samples("interp", x, knots, values, 1);
  for (const Array& option : {options.left, options.right, options.period}) {
    if (option.defined() && option.rank() > 0) {
      throw ShapeError("interp: `left`, `right` and `period` must be scalars.");
    }
  }
  if (options.period.defined()) {
    wrap(samples, options.period);
  }
  const Size intervals = samples.count - 1;
  detail::require(
      all(slice(samples.knots, 0, 1, intervals) >= slice(samples.knots, 0, 0, intervals)),
      ErrorKind::value, "interp: the knots must not decrease, or be NaN.");
  const Array place = searchsorted(samples.knots, samples.points, Side::right);
  const Array low = where(place == 0, 0, place - 1);
  const Array high = where(place == samples.count, low, place);
  const auto at = [](const Array& table, const Array& i) {
    return detail::take_checked(table, i, 0);
  };
  // A NaN point lands after the last knot, and gets the slope 0 / 0.
  const Array outside = samples.for_entries((low == high) & ~isnan(samples.points));
  const Array start = samples.for_entries(at(samples.knots, low));
  const Array width = where(outside, 1, samples.for_entries(at(samples.knots, high)) - start);
  const Array base = at(samples.values, low);
  const Array next = at(samples.values, high);
  const Array slope = where(outside, 0, (next - base) / width);
  const Array points = samples.for_entries(samples.points);
  // An infinite value holds up to the next knot, where the line through it would be inf - inf.
  const Array holds = isinf(base) & (outside | (points == start) | isfinite(next) | (next == base));
  Array result = base + chain(points - start, where(holds & ~isnan(points), 0, slope));
  if (options.left.defined()) {
    result = where(samples.for_entries(place == 0), astype(options.left, result.dtype()), result);
  }
  if (options.right.defined()) {
    const Array end = squeeze(slice(samples.knots, 0, intervals, 1), {0});
    result = where(points > end, astype(options.right, result.dtype()), result);
  }
  return result;
}

Array cubic_spline(const Array& t, const Array& knots, const Array& values) {
  if (values.is_complex()) {
    return Array::of_parts(cubic_spline(t, knots, values.part(0)),
                           cubic_spline(t, knots, values.part(1)));
  }
  const Samples samples("cubic_spline", t, knots, values, 2);
  const Array gaps = samples.steps(samples.knots);
  detail::require(all((gaps > 0) & isfinite(gaps)), ErrorKind::value,
                  "cubic_spline: the knots must increase, and be finite.");
  const detail::Secants secants(samples.for_entries(gaps), samples.values);
  const Arrays cubics = secants.cubics(
      secants.smooth_slopes(secants.not_a_knot(false, true), secants.not_a_knot(true, true)));

  const Array piece =
      searchsorted(slice(samples.knots, 0, 1, samples.count - 2), samples.points, Side::right);
  const auto at = [&piece](const Array& table) { return detail::take_checked(table, piece, 0); };
  const Array offset = samples.for_entries(samples.points - at(samples.knots));
  const Array curved = at(cubics[1]) + offset * at(cubics[0]);
  return at(samples.values) + offset * (at(cubics[2]) + offset * curved);
}

}  // namespace pullback
