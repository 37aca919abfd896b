// The elementwise functions of NumPy and the array API standard beyond
// `ops/elementwise/arithmetic.h`. Unless noted, integers and bools become float64. Outside a
// function's domain, its value and its derivatives are NaN. On complex numbers the branch cuts are
// NumPy's, and the sign of a zero chooses the side.
#pragma once

#include "pullback/graph/array.h"
#include "pullback/ops/complex/complex.h"

namespace pullback {

Array exp(const Array& x);
Array exp2(const Array& x);
Array expm1(const Array& x);
Array log(const Array& x);
Array log2(const Array& x);
Array log10(const Array& x);
Array log1p(const Array& x);
// log(exp(a) + exp(b)) without overflow. Equal operands, even infinite, share the derivative.
Array logaddexp(const Array& a, const Array& b);
Array logaddexp2(const Array& a, const Array& b);

Array sqrt(const Array& x);
Array cbrt(const Array& x);
Array reciprocal(const Array& x);
// The derivative at the origin is 0, as that of `abs` is.
Array hypot(const Array& a, const Array& b);
// `pow` in float64.
Array float_power(const Array& a, const Array& b);

Array sin(const Array& x);
Array cos(const Array& x);
Array tan(const Array& x);
Array asin(const Array& x);
Array acos(const Array& x);
Array atan(const Array& x);
// The angle of the point (x, y).
Array atan2(const Array& y, const Array& x);
Array deg2rad(const Array& x);
Array rad2deg(const Array& x);
// sin(pi x) / (pi x), which is smooth at 0.
Array sinc(const Array& x);

Array sinh(const Array& x);
Array cosh(const Array& x);
Array tanh(const Array& x);
Array asinh(const Array& x);
Array acosh(const Array& x);
Array atanh(const Array& x);

// These three keep an integer's dtype. `round` and `rint` take halves to the even side.
Array ceil(const Array& x);
Array trunc(const Array& x);
Array round(const Array& x, int decimals = 0);
Array rint(const Array& x);
// Has the sign of `a`, and keeps an integer's dtype.
Array fmod(const Array& a, const Array& b);

// These five promote as arithmetic does.
// An undefined bound is absent. At a bound, `x` and the bound share the derivative equally.
Array clip(const Array& x, const Array& min, const Array& max);
// `maximum` and `minimum` in which a number wins over NaN.
Array fmax(const Array& a, const Array& b);
Array fmin(const Array& a, const Array& b);
Array positive(const Array& x);
// An undefined `posinf` or `neginf` is the dtype's largest or lowest number.
Array nan_to_num(const Array& x, const Array& nan = 0.0, const Array& posinf = {},
                 const Array& neginf = {});

Array fabs(const Array& x);
Array copysign(const Array& a, const Array& b);
// The derivative is 1 in `a` and 0 in `b`.
Array nextafter(const Array& a, const Array& b);
// 0 below zero, `at_zero` at zero and 1 above.
Array heaviside(const Array& x, const Array& at_zero);

// The rest give bools, the shifts aside.
Array signbit(const Array& x);
Array isinf(const Array& x);
Array isposinf(const Array& x);
Array isneginf(const Array& x);

struct CloseOptions {
  Array rtol = 1e-5;
  Array atol = 1e-8;
  bool equal_nan = false;
};

// Whether |a - b| <= atol + rtol |b|. An infinity is close only to itself.
Array isclose(const Array& a, const Array& b, const CloseOptions& options = {});
Array allclose(const Array& a, const Array& b, const CloseOptions& options = {});

// Anything but zero is true.
Array logical_and(const Array& a, const Array& b);
Array logical_or(const Array& a, const Array& b);
Array logical_xor(const Array& a, const Array& b);
Array logical_not(const Array& x);

// For integers. A count that is negative or beyond the width shifts every bit out.
Array bitwise_left_shift(const Array& x, const Array& count);
Array bitwise_right_shift(const Array& x, const Array& count);

}  // namespace pullback
