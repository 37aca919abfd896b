// The logarithm of the gamma function, for float64 numbers and Scalars.
#pragma once

#include "pullback/ops/elementwise/math_rule.h"
#include "pullback/ops/elementwise/special_fits.h"

namespace pullback::elementwise::values {

namespace fits = pullback::detail::fits;

// For x >= 0. Below 8, Gamma(x + 1) = x Gamma(x) leads to between the zeros at 1 and 2.
template <class T>
T lgamma_right(T x) {
  constexpr double stirling_constant = 0.41893853320467274;  // (log(2 pi) - 1) / 2
  const T fraction = x - floor(x);
  T product = select(x < 1, x, 1);
  for (int k = 1; k < 7; ++k) {
    product = select(x >= k + 1, product * (fraction + k), product);
  }
  const T logarithm = log(select(x < 8, product, x));
  const T near = fma(fraction * (fraction - 1), fits::lgamma_between_zeros(fraction - 0.5),
                     select(x < 1, -logarithm, logarithm));
  const T inverse = 1 / x;
  const T rest = fma(inverse, fits::lgamma_tail(inverse * inverse), stirling_constant);
  return select(x < 8, near, fma(x - 0.5, logarithm - 1, rest));
}

// Gamma(x) Gamma(-x) = -pi / (x sin(pi x)). Next to 0, where that underflows, the sides are equal.
template <class T>
T log_gamma(T x) {
  const T right = lgamma_right(abs(x));
  const T reflected = -log(abs(x * sin_pi(x)) / pi) - right;
  return select(x < -1e-20, select(x == floor(x), infinity, reflected), right);
}

// What Stirling's formula misses of lgamma(x), for x >= 8.
template <class T>
T stirling_rest(T x) {
  const T inverse = 1 / x;
  return inverse * fits::lgamma_tail(inverse * inverse);
}

}  // namespace pullback::elementwise::values
