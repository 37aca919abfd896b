#include "pullback/numerics/interpolate/cubics.h"

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/indexing/secants.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/reduce/sampled.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/join.h"
#include "pullback/ops/shape/size.h"

namespace pullback::interpolate {
namespace {

using detail::for_entries;
using detail::Secants;

Array fitted(std::string_view caller, const Array& values, const Array& knots) {
  return conform(values, 0, knots.shape(0), [&] {
    return text(caller, ": the length of the values along `axis` is ", values.shape(0),
                ", but `x` has shape ", knots.shape());
  });
}

// The knots and values, checked, in one precision, and along the first axis.
struct Samples {
  Samples(std::string_view caller, const Array& knots, const Array& values,
          const CubicOptions& options, const Arrays& others = {})
      : x(detail::as_knots(caller, "x", knots, {values}, 2)),
        axis(detail::checked_axis(caller, options.axis, values.rank())),
        extrapolate(options.extrapolate) {
    const DType dtype = result_type({values, x});
    const bool widens = std::ranges::any_of(others, &Array::is_complex);
    y = fitted(caller, moveaxis(astype(values, widens ? complex_dtype(dtype) : dtype), axis, 0), x);
    const auto check = [&](const Array& holds, const char* rule) {
      detail::require(all(holds), ErrorKind::value, text(caller, ": ", rule));
    };
    check(isfinite(x), "`x` must contain only finite values.");
    check(diff(x) > 0, "`x` must be a strictly increasing sequence.");
    check(isfinite(y), "`y` must contain only finite values.");
  }

  [[nodiscard]] Secants secants() const { return {for_entries(diff(x), y.rank() - 1), y}; }

  [[nodiscard]] PPoly with_slopes(FunctionRef<Array(const Secants&)> choose) const {
    const Secants chords = secants();
    return {stack(chords.cubics(choose(chords))), x, extrapolate, axis};
  }

  Array x;
  Array y;
  int axis;
  Extrapolate extrapolate;
};

void require_real(std::string_view caller, const Array& y) {
  if (y.is_complex()) {
    throw ValueError(caller, ": `y` must be real, since the slopes depend on its order.");
  }
}

Array spline_slopes(const Secants& chords, const std::array<SplineEnd, 2>& ends) {
  using Kind = SplineEnd::Kind;
  const Array first = take(chords.values, 0);
  if (ends[0].kind == Kind::periodic && ends[1].kind == Kind::periodic) {
    const Array gap = abs(first - take(chords.values, -1));
    const double rounding = gap.dtype() == DType::float32 ? 5e-7 : 1e-15;
    detail::require(all(gap <= 2 * rounding * max(abs(chords.values), Axes{0})), ErrorKind::value,
                    "CubicSpline: the first and last `y` must be equal for a periodic spline.");
    return chords.periodic_slopes();
  }
  const auto condition = [&](bool last) {
    const SplineEnd& end = ends[last ? 1 : 0];
    if (end.kind == Kind::periodic) {
      throw ValueError("CubicSpline: a periodic condition holds at both ends, or at neither.");
    }
    if (end.kind == Kind::not_a_knot) {
      return chords.not_a_knot(last, ends[0].kind == ends[1].kind);
    }
    const Array value = detail::broadcast_as("CubicSpline: a derivative in `bc_type`",
                                             astype(end.value, first.dtype()), first.shape());
    return chords.derivative_is(last, end.kind == Kind::slope ? 1 : 2, value);
  };
  return chords.smooth_slopes(condition(false), condition(true));
}

Array akima_slopes(const Secants& chords, bool modified) {
  const Size& count = chords.values.shape(0);
  Array m = chords.slopes;
  for (int i = 0; i < 2; ++i) {  // Two more chords at each end, on a parabola.
    const Size last = m.shape(0) - 1;
    const auto row = [&](const Size& place) { return slice(m, 0, place, 1); };
    m = concat(
        {2 * row(0) - row(min_size(1, last)), m, 2 * row(last) - row(max_size(last - 1, 0))});
  }
  const auto from = [&](int start) { return slice(m, 0, start, count); };
  const auto change = [&](int start) {
    const Array step = abs(from(start + 1) - from(start));
    return modified ? step + abs(from(start + 1) + from(start)) / 2 : step;
  };
  const Array before = change(0);
  const Array total = before + change(2);
  const Array is_defined = total > 1e-9 * max(total);  // SciPy's threshold.
  return where(is_defined, from(1) + before / where(is_defined, total, 1) * (from(2) - from(1)),
               (from(0) + from(3)) / 2);
}

// A chord's width and slope.
struct Chord {
  Array h;
  Array m;
};

// A weighted harmonic mean, or 0 at a turn.
Array inner_slope(const Chord& a, const Chord& b) {
  const Array is_monotone = sign(a.m) * sign(b.m) > 0;
  const Array mean = (2 * b.h + a.h) * b.m + (b.h + 2 * a.h) * a.m;
  return where(is_monotone, 3 * (a.h + b.h) * a.m * (b.m / where(is_monotone, mean, 1)), 0);
}

// The slope of the parabola through three knots, held to what keeps the shape.
Array end_slope(const Chord& outer, const Chord& inner) {
  const Array slope = ((2 * outer.h + inner.h) * outer.m - outer.h * inner.m) / (outer.h + inner.h);
  const Array overshoots = (sign(outer.m) != sign(inner.m)) & (abs(slope) > 3 * abs(outer.m));
  return where(sign(slope) != sign(outer.m), 0, where(overshoots, 3 * outer.m, slope));
}

Arrays pchip_on(const PchipInterpolator& p, const Array& piece) {
  if (p.x.rank() != 1 || p.axis < 0 || p.y.rank() <= p.axis || p.x.shape(0) == 1) {
    throw ShapeError("PchipInterpolator: values of shape ", p.y.shape(),
                     " do not fit knots of shape ", p.x.shape(), ".");
  }
  const int rank = p.y.rank() - 1;
  const Size& count = p.x.shape(0);
  const Array window = detail::pchip_window(piece, count);
  return detail::pchip_cubic(
      unstack(for_entries(detail::take_checked(p.x, window, 0), rank)),
      unstack(detail::take_checked(fitted("PchipInterpolator", p.y, p.x), window, 0)),
      for_entries(piece == 0, rank), for_entries(equal(piece, count - 2), rank));
}

}  // namespace

Array detail::pchip_window(const Array& piece, const Size& count) {
  return stack({maximum(piece - 1, 0), piece, piece + 1, minimum(piece + 2, count - 1)});
}

Arrays detail::pchip_cubic(const Arrays& knots, const Arrays& values, const Array& is_first,
                           const Array& is_last) {
  const Array width = knots[2] - knots[1];
  const Chord own{width, (values[2] - values[1]) / width};
  // A chord that is missing repeats the middle one, so that two knots make a line.
  const auto beside = [&](int i, const Array& is_missing) {
    const Array h = where(is_missing, width, knots[i + 1] - knots[i]);
    return Chord{h, where(is_missing, own.m, (values[i + 1] - values[i]) / h)};
  };
  const Chord before = beside(0, is_first);
  const Chord after = beside(2, is_last);
  const Array start = where(is_first, end_slope(own, after), inner_slope(before, own));
  const Array end = where(is_last, end_slope(own, before), inner_slope(own, after));
  const Array excess = (start + end - 2 * own.m) / width;
  return {excess / width, (own.m - start) / width - excess, start, values[1]};
}

CubicSpline::CubicSpline(const Array& x, const Array& y, const std::array<SplineEnd, 2>& ends,
                         const CubicOptions& options)
    : PPoly(Samples("CubicSpline", x, y, options, {ends[0].value, ends[1].value})
                .with_slopes([&](const Secants& chords) { return spline_slopes(chords, ends); })) {}

CubicHermiteSpline::CubicHermiteSpline(const Array& x, const Array& y, const Array& dydx,
                                       const CubicOptions& options)
    : PPoly(Samples("CubicHermiteSpline", x, y, options, {dydx})
                .with_slopes([&](const Secants& chords) {
                  const Array slopes = conform(dydx, y.shape(), [] {
                    return "CubicHermiteSpline: `dydx` must have the shape of `y`";
                  });
                  detail::require(all(isfinite(slopes)), ErrorKind::value,
                                  "CubicHermiteSpline: `dydx` must contain only finite values.");
                  return moveaxis(astype(slopes, chords.values.dtype()), options.axis, 0);
                })) {}

Akima1DInterpolator::Akima1DInterpolator(const Array& x, const Array& y, bool modified,
                                         const CubicOptions& options)
    : PPoly(Samples("Akima1DInterpolator", x, y, options).with_slopes([&](const Secants& chords) {
        require_real("Akima1DInterpolator", y);
        return akima_slopes(chords, modified);
      })) {}

PchipInterpolator PchipInterpolator::make(const Array& x, const Array& y,
                                          const CubicOptions& options) {
  require_real("PchipInterpolator", y);
  const Samples samples("PchipInterpolator", x, y, options);
  return {samples.x, samples.y, samples.extrapolate, samples.axis};
}

Array PchipInterpolator::operator()(const Array& points, int nu) const {
  detail::require_order(nu);
  const auto continued = [&](const Array& places) {
    const Array piece = searchsorted(slice(x, 0, 1, x.shape(0) - 2), places, Side::right);
    const Array offset = places - detail::take_checked(x, piece, 0);
    return detail::horner(pchip_on(*this, piece), for_entries(offset, y.rank() - 1), nu);
  };
  return detail::evaluate({take(x, 0), take(x, -1), false, continued},
                          detail::as_places("PchipInterpolator", "x", points, {x}), extrapolate,
                          axis);
}

PPoly PchipInterpolator::pieces() const {
  return {stack(pchip_on(*this, arange(x.shape(0) - 1))), x, extrapolate, axis};
}

}  // namespace pullback::interpolate
