// The parts of the error function and its inverse, for numbers and Scalars.
#pragma once

#include "pullback/ops/elementwise/math_rule.h"
#include "pullback/ops/elementwise/special_fits.h"

namespace pullback::elementwise::values {

namespace fits = pullback::detail::fits;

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

// ndtri(p), from its `offset` p - 1/2 and the `spread` 4 p (1 - p). In the variable w of Giles
// ("Approximating the erfinv function", 2011).
template <class T>
T normal_quantile(T offset, T spread) {
  const T w = -log(spread);
  const T log_w = log(w);
  const T ratio = select(log_w < 3.6, fits::quantile_near_tail(log_w - 2.7),
                         fits::quantile_far_tail(log_w - 5.1));
  const T size = select(w == infinity, w, sqrt(w) * ratio);
  return select(w < 6, offset * fits::quantile_centre(w - 3), copysign(size, offset));
}

}  // namespace pullback::elementwise::values
