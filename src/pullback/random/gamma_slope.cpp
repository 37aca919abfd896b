// How a gamma draw x moves with its shape a at a fixed quantile: dx/da = -(dP/da) / pdf. It is
// written in a and the draw, so its own derivatives follow.
#include <algorithm>
#include <array>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/elementwise/special.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/special/incomplete.h"
#include "pullback/random/kernels.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::random::detail {
namespace {

// From here on the expansion is right to 1e-14. The quotient loses digits in proportion to a log a.
constexpr double large_shape = 1000;
// Below this log x, where x may underflow, P = x^a / Gamma(a + 1) to rounding. The series for P
// ends at once there, so it also stands in for elements that do not need P.
constexpr double tiny_log = -40;
constexpr int orders = 5;
constexpr int terms = 2 * orders + 1;

// With t = log(x / a), the conservation of probability gives h = a d(log x)/da the equation
//   h' / a - (e^t - 1) h + t + log a - digamma(a) = 0.
// So h = sum h_k(t) / a^k, with h_0 = t / (e^t - 1) and h_(k+1) = (h_k' - h_k'(0)) / (e^t - 1).
// Row k has the first `terms - 2 k` Taylor coefficients of h_k.
constexpr auto expansion = [] {
  std::array<std::array<double, terms>, orders> h{};
  h[0] = {1, -0.5, 1.0 / 12, 0, -1.0 / 720, 0, 1.0 / 30240, 0, -1.0 / 1209600, 0, 1.0 / 47900160};
  for (int k = 1; k < orders; ++k) {
    for (int j = 0; j < terms - 2 * k; ++j) {
      for (int i = 0; i <= j; ++i) {
        h[k][j] += (i + 2) * h[k - 1][i + 2] * h[0][j - i];
      }
    }
  }
  h[0][0] = 0;  // dt/da = (h - 1) / a.
  return h;
}();

// dt/da.
Array slope_at_large_shape(const Array& a, const Array& t) {
  const Array inverse = 1 / a;
  Array sum;
  for (int j = terms - 1; j >= 0; --j) {
    int k = std::min(orders - 1, (terms - 1 - j) / 2);
    Array coefficient = expansion[k][j];
    while (k-- > 0) {
      coefficient = coefficient * inverse + expansion[k][j];
    }
    sum = sum.defined() ? sum * t + coefficient : coefficient;
  }
  return sum * inverse;
}

// dy/da, for y = log x.
Array slope_of_logarithm(const Array& a, const Array& y) {
  const Array is_tiny = y < tiny_log;
  const Array log_x = where(is_tiny, tiny_log, y);
  const Array x = exp(log_x);
  const auto lower = [&x](const Arrays& shape) {
    return Arrays{special::log_gammainc(shape[0], x)};
  };
  const auto [log_p, log_p_dot] = jvp(lower, {a}, {ones_like(a)});
  const Array quotient = -log_p_dot[0] * exp(log_p[0] - (a * log_x - x - lgamma(a)));
  return where(is_tiny, (digamma(a + 1) - y) / a, quotient);
}

}  // namespace

Array gamma_draw_slope(const Array& a, const Array& draw) {
  const Array is_large = a >= large_shape;
  const Array moderate = where(is_large, 1.0, a);
  const Array is_small = a < 1;
  const Array scale = where(is_small, 1.0, moderate);
  const Array log_x = where(is_large, tiny_log, draw) + log(scale);
  return where(is_large,
               slope_at_large_shape(where(is_large, a, large_shape), where(is_large, draw, 0.0)),
               slope_of_logarithm(moderate, log_x) - where(is_small, 0.0, 1 / scale));
}

}  // namespace pullback::random::detail
