// The error function and the normal distribution.
#include "pullback/ops/elementwise/math_rule.h"
#include "pullback/ops/elementwise/special.h"
#include "pullback/ops/elementwise/special_fits.h"

namespace pullback {
namespace elementwise {
namespace {

namespace fits = pullback::detail::fits;

constexpr double two_over_root_pi = 2 * std::numbers::inv_sqrtpi;
constexpr double root_half = std::numbers::sqrt2 / 2;
constexpr double peak_density = root_half * std::numbers::inv_sqrtpi;

// exp(a^2) erfc(a) for a >= 0, in the variable of Shepherd and Laframboise (Math. Comp. 36, 1981).
template <class T>
T scaled_erfc(T a) {
  const T u = select(a == infinity, 1, a / (a + 4));
  return fma(u, fits::scaled_erfc_tail(2 * u - 1), 1) * 0.5 / (a + 0.5);
}

// exp(-rate x^2), for a rate that is a power of two. The exponential would magnify the rounding of
// the square, so that is put back.
template <class T>
T bell(T x, double rate) {
  const T size = select(abs(x) > 40, 40, abs(x));
  const T square = size * size;
  const T value = exp(-rate * square);
  return fma(value, -rate * fma(size, size, -square), value);
}

using std::erf, std::erfc;

Scalar erfc(Scalar x) {
  const Scalar tail = bell(x, 1) * scaled_erfc(abs(x));
  return select(x < 0, 2 - tail, tail);
}

Scalar erf(Scalar x) {
  const Scalar far = 1 - bell(x, 1) * scaled_erfc(abs(x));
  return select(abs(x) < 1, fma(x, fits::erf_tail(x * x), x), copysign(far, x));
}

// 1 - ndtr|x|.
template <class T>
T normal_tail(T x) {
  return bell(x, 0.5) * (0.5 * scaled_erfc<T>(root_half * abs(x)));
}

struct Erf : MathsFunction {
  static constexpr auto name = "erf";
  template <class T>
  static T value(T x) {
    return erf(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) {
    return two_over_root_pi * exp(-square(x));
  }
};

struct Erfc : MathsFunction {
  static constexpr auto name = "erfc";
  template <class T>
  static T value(T x) {
    return erfc(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) {
    return -two_over_root_pi * exp(-square(x));
  }
};

struct Ndtr : MathsFunction {
  static constexpr auto name = "ndtr";
  template <class T>
  static T value(T x) {
    const T tail = normal_tail(x);
    return select(x > 0, 1 - tail, tail);
  }
  static Array partial(const Array& x, const Array& /*y*/) {
    return peak_density * exp(-0.5 * square(x));
  }
};

// h = density / ndtr, the slope of log_ndtr. Below 0 the two share a factor that underflows.
template <class T>
T log_ndtr_slope(T x) {
  const T density = bell(x, 0.5);
  const T scaled = 0.5 * scaled_erfc<T>(root_half * abs(x));
  return peak_density * select(x < 0, 1, density) / select(x < 0, scaled, 1 - density * scaled);
}

Array log_ndtr_slope(const Array& x);

// -h' = h (x + h), whose sum cancels far below 0.
struct LogNdtrCurvature : MathsFunction {
  static constexpr auto name = "log_ndtr_curvature";
  template <class T>
  static T value(T x) {
    return in_float64(x, [](auto wide) {
      const auto slope = log_ndtr_slope(wide);
      const auto small = 1 / (wide * wide);
      return select(wide < -4, 1 - small * fits::normal_curvature_tail(small),
                    chain(slope, wide + slope));
    });
  }
  static Array partial(const Array& x, const Array& y) {
    const Array slope = log_ndtr_slope(x);
    return slope - chain(y, x + 2 * slope);
  }
};

struct LogNdtrSlope : MathsFunction {
  static constexpr auto name = "log_ndtr_slope";
  template <class T>
  static T value(T x) {
    return log_ndtr_slope(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) {
    return -apply_rule<LogNdtrCurvature>({x});
  }
};

Array log_ndtr_slope(const Array& x) { return apply_rule<LogNdtrSlope>({x}); }

struct LogNdtr : MathsFunction {
  static constexpr auto name = "log_ndtr";
  template <class T>
  static T value(T x) {
    const T below = log(0.5 * scaled_erfc<T>(root_half * abs(x))) - 0.5 * x * x;
    return select(x < 0, below, log1p(-normal_tail(x)));
  }
  static Array partial(const Array& x, const Array& /*y*/) { return log_ndtr_slope(x); }
};

// In the variable w of Giles ("Approximating the erfinv function", 2011).
template <class T>
T normal_quantile(T p) {
  const T w = -log(4 * p * (1 - p));
  const T log_w = log(w);
  const T ratio = select(log_w < 3.6, fits::quantile_near_tail(log_w - 2.7),
                         fits::quantile_far_tail(log_w - 5.1));
  const T size = select(w == infinity, w, sqrt(w) * ratio);
  return select(w < 6, (p - 0.5) * fits::quantile_centre(w - 3), copysign(size, p - 0.5));
}

struct Ndtri : MathsFunction {
  static constexpr auto name = "ndtri";
  static constexpr Singularities singularities{.steep_operand = 0, .low = 0, .high = 1};
  template <class T>
  static T value(T p) {
    return in_float64(p, [](auto wide) { return normal_quantile(wide); });
  }
  static Array partial(const Array& /*p*/, const Array& y) {
    return exp(0.5 * square(y)) / peak_density;
  }
};

}  // namespace
}  // namespace elementwise

using elementwise::apply_rule;

Array erf(const Array& x) { return apply_rule<elementwise::Erf>({x}); }
Array erfc(const Array& x) { return apply_rule<elementwise::Erfc>({x}); }
Array ndtr(const Array& x) { return apply_rule<elementwise::Ndtr>({x}); }
Array log_ndtr(const Array& x) { return apply_rule<elementwise::LogNdtr>({x}); }
Array ndtri(const Array& p) { return apply_rule<elementwise::Ndtri>({p}); }

}  // namespace pullback
