// What the rules of the maths and special functions share.
#pragma once

#include <numbers>

#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/elementwise_rule.h"

namespace pullback::elementwise {

using std::numbers::pi;

struct MathsFunction {
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::floats;
};

// `x` in the dtype of the maths functions.
inline Array as_floating(const Array& x) {
  return astype(x, is_floating(x.dtype()) ? x.dtype() : DType::float64);
}

// 1 / x for x >= 0, so +inf at either zero, and NaN below: the slope of log. With a plain 1 / x, a
// function that is NaN would have a finite derivative.
Array positive_reciprocal(const Array& x);

// 1 - x^2, without the cancellation near 1 or, in its derivative, near 0.
Array one_minus_square(const Array& x);

// f(x), computed in float64.
template <std::floating_point T>
T in_float64(T x, const auto& f) {
  return static_cast<T>(f(static_cast<double>(x)));
}

Scalar in_float64(Scalar x, const auto& f) {
  return convert(f(convert(x, DType::float64)), x.dtype());
}

// sin(pi x) and cos(pi x), with their zeros exact: x is reduced before it meets pi.
template <class T>
T sin_pi(T x) {
  const T nearest = rint(x);
  const T value = sin(pi * (x - nearest));
  return select(2 * rint(0.5 * nearest) == nearest, value, -value);
}

template <class T>
T cos_pi(T x) {
  return sin(pi * (0.5 - abs(x - 2 * rint(0.5 * x))));
}

}  // namespace pullback::elementwise
