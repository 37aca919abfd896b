// Gamma draws, by the method of Marsaglia and Tsang.
#include "pullback/ops/special/wide_rule.h"
#include "pullback/random/kernels.h"
#include "pullback/random/rejection.h"

namespace pullback {
namespace elementwise::draws {
namespace {

// For a shape d + 1/3 >= 1, a normal z and w = z / (3 sqrt(d)), the draw d (1 + w)^3 is accepted if
// an exponential e exceeds -3 d (log(1 + w) - w + w^2 / 2 - w^3 / 3).
//
// A shape a < 1 takes a draw of shape a + 1 times exp(-e / a). The excess of e serves for that: it
// is exponential again, and independent of z.
struct GammaDraw : wide::Rule {
  static constexpr auto name = "gamma_draw";
  static constexpr std::size_t arity = 2;

  template <class T>
  static Attempt<T> attempt(T u, T v, const std::array<T, 3>& given) {
    const auto [d, width, shrinking] = given;
    const T w = width * centred_quantile<T>(u - 0.5);
    const T bend = log1p_minus(w);
    const T excess = 3 * (d * (bend + w * w * (0.5 - w * (1.0 / 3)))) - portable_log(v);
    return {3 * (bend + w) - excess * shrinking, indicator((w <= -1) | (excess < 0))};
  }

  template <class T>
  static T value(T fraction, T shape) {
    const T a =
        select((shape > 0.1 * random::detail::smallest_shape) & (shape < infinity), shape, 1);
    const T inverse = 1 / a;
    const T d = select(a < 1, a + 1, a) - 1.0 / 3;
    const std::array given{d, 1 / (3 * sqrt(d)), select(a < 1, inverse, 0)};
    const T offset = select(a < 1, d - 1, inverse * (-1.0 / 3));  // d / max(a, 1) - 1.
    return first_accepted<GammaDraw>(constant_like(a, 1), fraction, given) +
           (log1p_minus(offset) + offset);
  }

  static Factors partial(const Arrays& inputs, const Array& y, std::size_t index) {
    return index == 1 ? random::detail::gamma_draw_slope(inputs[1], y) : Array();
  }
};

}  // namespace
}  // namespace elementwise::draws

Array random::detail::gamma_draw(const Array& fractions, const Array& a) {
  return elementwise::wide::apply<elementwise::draws::GammaDraw>({fractions, a});
}

}  // namespace pullback
