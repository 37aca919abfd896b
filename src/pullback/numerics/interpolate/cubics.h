// SciPy's cubic interpolators. Each chooses a slope at every knot.
//
// The knots `x` must increase, and there must be two or more. `y` has an entry for each along
// `axis`. Both must be finite.
#pragma once

#include <array>

#include "pullback/numerics/interpolate/ppoly.h"

namespace pullback::interpolate {

struct CubicOptions {
  int axis = 0;
  Extrapolate extrapolate = Extrapolate::yes;
};

// The condition at one end of a spline.
struct SplineEnd {
  enum class Kind : std::uint8_t { not_a_knot, slope, curvature, periodic };

  Kind kind = Kind::not_a_knot;
  Array value = 0;  // Of the slope or curvature. It broadcasts to an entry.
};

// The second derivative is continuous. If one end is periodic both must be, with equal values.
struct CubicSpline : PPoly {
  CubicSpline(const Array& x, const Array& y, const std::array<SplineEnd, 2>& ends = {},
              const CubicOptions& options = {});
};

struct CubicHermiteSpline : PPoly {
  CubicHermiteSpline(const Array& x, const Array& y, const Array& dydx,
                     const CubicOptions& options = {});
};

// Each of a knot's two chords weighs as much as the chords' slopes change on the other side.
struct Akima1DInterpolator : PPoly {
  Akima1DInterpolator(const Array& x, const Array& y, bool modified = false,
                      const CubicOptions& options = {.extrapolate = Extrapolate::no});
};

// Monotone wherever the data are. A query finds its slopes from the four samples around it, so a
// gradient in `y` is slices.
struct PchipInterpolator {
  // Checks its arguments.
  static PchipInterpolator make(const Array& x, const Array& y, const CubicOptions& options = {});

  [[nodiscard]] Array operator()(const Array& points, int nu = 0) const;
  // The same function, for its derivatives and integrals.
  [[nodiscard]] PPoly pieces() const;

  Array x;
  Array y;  // With the knots' axis first.
  Extrapolate extrapolate = Extrapolate::yes;
  int axis = 0;
};

namespace detail {

// The four knots around each interval `piece` of `count` knots, on a new first axis. Beyond the
// ends they repeat.
Array pchip_window(const Array& piece, const Size& count);

// The coefficients of the cubic on the middle interval of each window.
Arrays pchip_cubic(const Arrays& knots, const Arrays& values, const Array& is_first,
                   const Array& is_last);

}  // namespace detail
}  // namespace pullback::interpolate
