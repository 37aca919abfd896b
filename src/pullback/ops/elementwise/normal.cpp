// The error function and the normal distribution.
#include "pullback/ops/elementwise/math_rule.h"
#include "pullback/ops/elementwise/normal_values.h"
#include "pullback/ops/elementwise/special.h"
#include "pullback/ops/elementwise/special_fits.h"

namespace pullback {
namespace elementwise {
namespace {

namespace fits = pullback::detail::fits;
using values::bell, values::normal_quantile, values::scaled_erfc;

constexpr double two_over_root_pi = 2 * std::numbers::inv_sqrtpi;
constexpr double root_half = std::numbers::sqrt2 / 2;
constexpr double peak_density = root_half * std::numbers::inv_sqrtpi;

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

struct Ndtri : MathsFunction {
  static constexpr auto name = "ndtri";
  static constexpr Singularities singularities{.steep_operand = 0, .low = 0, .high = 1};
  template <class T>
  static T value(T p) {
    return in_float64(p,
                      [](auto wide) { return normal_quantile(wide - 0.5, 4 * wide * (1 - wide)); });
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
