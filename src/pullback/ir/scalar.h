// Gives `Scalar` what a `double` has, so that one template serves numbers and programs.
// Wherever one operand is a Scalar, another may be a C++ number, which takes the Scalar's dtype.
#pragma once

#include <cstdint>
#include <type_traits>

#include "pullback/ir/scalar_program.h"

namespace pullback {
namespace detail {

template <class T>
concept ScalarOrNumber = std::is_same_v<T, Scalar> || std::is_arithmetic_v<T>;

// Two operands, of which at least one is a Scalar.
template <class B, class A>
concept OperandWith = ScalarOrNumber<A> && ScalarOrNumber<B> &&
                      (std::is_same_v<A, Scalar> || std::is_same_v<B, Scalar>);

// `x` itself if it is a Scalar, and otherwise a literal of the program and dtype of `other`.
template <class T, class Other>
Scalar scalar_like(T x, [[maybe_unused]] Other other) {
  if constexpr (std::is_same_v<T, Scalar>) {
    return x;
  } else if constexpr (std::is_integral_v<T>) {
    return other.program->integer_literal(other.dtype(), static_cast<std::int64_t>(x));
  } else {
    return other.program->literal(other.dtype(), static_cast<double>(x));
  }
}

template <class A, class B>
Scalar emit_binary(Primitive primitive, A a, B b) {
  const Scalar first = scalar_like(a, b);
  return first.program->emit(primitive, first, scalar_like(b, a));
}

}  // namespace detail

template <class A, detail::OperandWith<A> B>
Scalar operator+(A a, B b) {
  return detail::emit_binary(Primitive::add, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar operator-(A a, B b) {
  return detail::emit_binary(Primitive::subtract, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar operator*(A a, B b) {
  return detail::emit_binary(Primitive::multiply, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar operator/(A a, B b) {
  return detail::emit_binary(Primitive::divide, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar operator&(A a, B b) {
  return detail::emit_binary(Primitive::bit_and, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar operator|(A a, B b) {
  return detail::emit_binary(Primitive::bit_or, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar operator^(A a, B b) {
  return detail::emit_binary(Primitive::bit_xor, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar operator<<(A a, B b) {
  return detail::emit_binary(Primitive::shift_left, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar operator>>(A a, B b) {
  return detail::emit_binary(Primitive::shift_right, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar operator==(A a, B b) {
  return detail::emit_binary(Primitive::equal, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar operator!=(A a, B b) {
  return detail::emit_binary(Primitive::not_equal, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar operator<(A a, B b) {
  return detail::emit_binary(Primitive::less, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar operator<=(A a, B b) {
  return detail::emit_binary(Primitive::less_equal, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar operator>(A a, B b) {
  return detail::emit_binary(Primitive::less, b, a);
}

template <class A, detail::OperandWith<A> B>
Scalar operator>=(A a, B b) {
  return detail::emit_binary(Primitive::less_equal, b, a);
}

template <class A, detail::OperandWith<A> B>
Scalar chain(A a, B b) {
  return detail::emit_binary(Primitive::chain, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar fmod(A a, B b) {
  return detail::emit_binary(Primitive::fmod, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar copysign(A a, B b) {
  return detail::emit_binary(Primitive::copysign, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar pow(A a, B b) {
  return detail::emit_binary(Primitive::pow, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar atan2(A a, B b) {
  return detail::emit_binary(Primitive::atan2, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar hypot(A a, B b) {
  return detail::emit_binary(Primitive::hypot, a, b);
}

template <class A, detail::OperandWith<A> B>
Scalar select(Scalar condition, A if_true, B if_false) {
  const Scalar first = detail::scalar_like(if_true, if_false);
  return first.program->emit(Primitive::select, condition, first,
                             detail::scalar_like(if_false, if_true));
}

// a * b + c, rounded once. One of the factors must be a Scalar.
template <class A, detail::OperandWith<A> B, detail::ScalarOrNumber C>
Scalar fma(A a, B b, C c) {
  const Scalar first = detail::scalar_like(a, b);
  const Scalar second = detail::scalar_like(b, a);
  return first.program->emit(Primitive::fma, first, second, detail::scalar_like(c, first));
}

inline Scalar convert(Scalar x, DType to) {
  return x.program->emit_cast(Primitive::convert, x, to);
}

inline Scalar bitcast(Scalar x, DType to) {
  return x.program->emit_cast(Primitive::bitcast, x, to);
}

inline Scalar operator-(Scalar x) { return x.program->emit(Primitive::negate, x); }
inline Scalar operator~(Scalar x) { return x.program->emit(Primitive::bit_not, x); }
inline Scalar operator!(Scalar x) { return ~convert(x, DType::boolean); }

inline Scalar abs(Scalar x) { return x.program->emit(Primitive::abs, x); }
inline Scalar sqrt(Scalar x) { return x.program->emit(Primitive::sqrt, x); }
inline Scalar floor(Scalar x) { return x.program->emit(Primitive::floor, x); }
inline Scalar ceil(Scalar x) { return x.program->emit(Primitive::ceil, x); }
inline Scalar trunc(Scalar x) { return x.program->emit(Primitive::trunc, x); }
inline Scalar rint(Scalar x) { return x.program->emit(Primitive::rint, x); }
inline Scalar exp(Scalar x) { return x.program->emit(Primitive::exp, x); }
inline Scalar expm1(Scalar x) { return x.program->emit(Primitive::expm1, x); }
inline Scalar log(Scalar x) { return x.program->emit(Primitive::log, x); }
inline Scalar log1p(Scalar x) { return x.program->emit(Primitive::log1p, x); }
inline Scalar log2(Scalar x) { return x.program->emit(Primitive::log2, x); }
inline Scalar log10(Scalar x) { return x.program->emit(Primitive::log10, x); }
inline Scalar sin(Scalar x) { return x.program->emit(Primitive::sin, x); }
inline Scalar cos(Scalar x) { return x.program->emit(Primitive::cos, x); }
inline Scalar tan(Scalar x) { return x.program->emit(Primitive::tan, x); }
inline Scalar asin(Scalar x) { return x.program->emit(Primitive::asin, x); }
inline Scalar acos(Scalar x) { return x.program->emit(Primitive::acos, x); }
inline Scalar atan(Scalar x) { return x.program->emit(Primitive::atan, x); }
inline Scalar sinh(Scalar x) { return x.program->emit(Primitive::sinh, x); }
inline Scalar cosh(Scalar x) { return x.program->emit(Primitive::cosh, x); }
inline Scalar tanh(Scalar x) { return x.program->emit(Primitive::tanh, x); }
inline Scalar asinh(Scalar x) { return x.program->emit(Primitive::asinh, x); }
inline Scalar acosh(Scalar x) { return x.program->emit(Primitive::acosh, x); }
inline Scalar atanh(Scalar x) { return x.program->emit(Primitive::atanh, x); }

}  // namespace pullback
