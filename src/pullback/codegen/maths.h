// The maths functions in plain arithmetic, for float32 and float64 and so for any number of lanes.
// Each is within 4 ULP everywhere, with the special values of C.
#pragma once

#include "pullback/ir/scalar.h"

namespace pullback::detail::maths {

// A maths function, or fmod of floats. `y` is for those of two arguments. The only calls left in
// the result are the C library's, for rare arguments, as select(rare, call, usual).
Scalar expand(Primitive function, Scalar x, Scalar y);

// The usual way to a function's value, and the arguments for which it does not hold, if any.
struct Expansion {
  Scalar value;
  Scalar rare = {};
};

Expansion expand_exp(Scalar x);
Expansion expand_expm1(Scalar x);
Expansion expand_sinh(Scalar x);
Expansion expand_cosh(Scalar x);
Expansion expand_tanh(Scalar x);

Expansion expand_log(Scalar x);
Expansion expand_log1p(Scalar x);
Expansion expand_log2(Scalar x);
Expansion expand_log10(Scalar x);
Expansion expand_asinh(Scalar x);
Expansion expand_acosh(Scalar x);
Expansion expand_atanh(Scalar x);
Expansion expand_pow(Scalar x, Scalar y);

Expansion expand_sin(Scalar x);
Expansion expand_cos(Scalar x);
Expansion expand_tan(Scalar x);
Expansion expand_asin(Scalar x);
Expansion expand_acos(Scalar x);
Expansion expand_atan(Scalar x);
Expansion expand_atan2(Scalar y, Scalar x);

// An unevaluated sum with about twice the precision of its dtype.
struct Extended {
  Scalar high;
  Scalar low;
};

// a + b exactly, if `a` is zero or at least as large as `b` (Dekker).
inline Extended exact_sum(Scalar a, Scalar b) {
  const Scalar high = a + b;
  return {high, (a - high) + b};
}

inline Extended exact_product(Scalar a, Scalar b) {
  const Scalar high = a * b;
  return {high, fma(a, b, -high)};
}

// For float64, with |x| < 1400. An exact result that the dtype holds comes out exactly.
Scalar exp_of_extended(Extended x);

}  // namespace pullback::detail::maths
