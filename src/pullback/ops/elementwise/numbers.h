// What `ir/scalar.h` gives `Scalar`, for plain numbers. Elementwise rules are written in this
// namespace, where one name finds the version for a number, a `Scalar` or an `Array`.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "pullback/ir/scalar.h"

namespace pullback::elementwise {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

using std::abs, std::ceil, std::copysign, std::floor, std::fma, std::fmod, std::rint, std::trunc;
using std::acos, std::asin, std::atan, std::atan2, std::cos, std::sin, std::tan;
using std::acosh, std::asinh, std::atanh, std::cosh, std::sinh, std::tanh;
using std::exp, std::expm1, std::log, std::log10, std::log1p, std::log2;
using std::hypot, std::pow, std::sqrt;

template <class T>
concept Number = std::is_arithmetic_v<T>;

// As with Scalars, a literal on one side takes the type of the other.
template <Number A, Number B>
auto select(bool condition, A if_true, B if_false) {
  using T = std::conditional_t<std::is_same_v<A, float> || std::is_same_v<B, float>, float,
                               std::common_type_t<A, B>>;
  return condition ? static_cast<T>(if_true) : static_cast<T>(if_false);
}

template <std::floating_point T>
T chain(T a, T b) {
  return (a == 0) | (b == 0) ? T{0} : a * b;
}

// Integer division and remainder that round toward zero and never trap.
template <std::integral T>
T divide_toward_zero(T a, T b) {
  return b == 0 ? 0 : b == -1 ? -a : a / b;
}
inline Scalar divide_toward_zero(Scalar a, Scalar b) { return a / b; }

template <std::integral T>
T fmod(T a, T b) {
  return b == 0 || b == -1 ? 0 : a % b;
}

// `value`, in the type of `x`.
template <Number T>
T constant_like(T /*x*/, double value) {
  return static_cast<T>(value);
}
inline Scalar constant_like(Scalar x, double value) { return x.program->literal(x.dtype(), value); }

}  // namespace pullback::elementwise
