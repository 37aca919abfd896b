#include "pullback/codegen/maths.h"

#include "pullback/codegen/float_format.h"

namespace pullback::detail::maths {
namespace {

// The rounded quotient's integer part is the true one or one more, and either remainder is exact.
Expansion expand_fmod(Scalar x, Scalar y) {
  const Scalar divisor = abs(y);
  const Scalar quotient = trunc(abs(x) / divisor);
  const Scalar rest = fma(-quotient, divisor, abs(x));
  const Scalar usual = (quotient < integer_shift(x)) & (divisor < infinity);
  return {copysign(select(rest < 0, rest + divisor, rest), x), !usual};
}

// Rare where the squares overflow or lose bits to underflow, and for NaN, over which inf wins.
Expansion expand_hypot(Scalar x, Scalar y) {
  const Scalar sum = fma(x, x, y * y);
  const Scalar in_range = (sum >= 4 * smallest_normal(x)) & (sum < infinity);
  return {sqrt(sum), !(in_range | ((x == 0) & (y == 0)))};
}

// clang-format off
Expansion expansion_of(Primitive function, Scalar x, Scalar y) {
  switch (function) {
    case Primitive::exp:   return expand_exp(x);
    case Primitive::expm1: return expand_expm1(x);
    case Primitive::log:   return expand_log(x);
    case Primitive::log1p: return expand_log1p(x);
    case Primitive::log2:  return expand_log2(x);
    case Primitive::log10: return expand_log10(x);
    case Primitive::pow:   return expand_pow(x, y);
    case Primitive::sin:   return expand_sin(x);
    case Primitive::cos:   return expand_cos(x);
    case Primitive::tan:   return expand_tan(x);
    case Primitive::asin:  return expand_asin(x);
    case Primitive::acos:  return expand_acos(x);
    case Primitive::atan:  return expand_atan(x);
    case Primitive::atan2: return expand_atan2(x, y);
    case Primitive::sinh:  return expand_sinh(x);
    case Primitive::cosh:  return expand_cosh(x);
    case Primitive::tanh:  return expand_tanh(x);
    case Primitive::asinh: return expand_asinh(x);
    case Primitive::acosh: return expand_acosh(x);
    case Primitive::atanh: return expand_atanh(x);
    case Primitive::hypot: return expand_hypot(x, y);
    default:               return expand_fmod(x, y);
  }
}
// clang-format on

}  // namespace

Scalar expand(Primitive function, Scalar x, Scalar y) {
  const auto [value, rare] = expansion_of(function, x, y);
  return rare.program == nullptr ? value : select(rare, x.program->emit(function, x, y), value);
}

}  // namespace pullback::detail::maths
