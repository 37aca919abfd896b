// Each primitive on numbers.
#include <bit>
#include <cmath>
#include <type_traits>

#include "pullback/core/float_mode.h"
#include "pullback/ir/scalar_fold.h"

namespace pullback::detail {
namespace {

using Step = ScalarProgram::Step;

template <class T>
T read(const ScalarProgram& program, std::int32_t id) {
  if (id < 0) {
    return T{};
  }
  const std::uint64_t bits = program.steps()[id].bits;
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(std::bit_cast<double>(bits));
  } else {
    return static_cast<T>(bits);
  }
}

template <class T>
Scalar write(ScalarProgram& program, DType dtype, T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return program.literal(dtype, value);
  } else {
    return program.integer_literal(dtype, value);
  }
}

// clang-format off
template <class T>
T evaluate_floats(Primitive primitive, T a, T b, T c) {
  switch (primitive) {
    case Primitive::add: return a + b;
    case Primitive::subtract: return a - b;
    case Primitive::multiply: return a * b;
    case Primitive::chain: return a == 0 || b == 0 ? 0 : a * b;
    case Primitive::divide: return a / b;
    case Primitive::fmod: return std::fmod(a, b);
    case Primitive::negate: return -a;
    case Primitive::abs: return std::abs(a);
    case Primitive::sqrt: return std::sqrt(a);
    case Primitive::floor: return std::floor(a);
    case Primitive::ceil: return std::ceil(a);
    case Primitive::trunc: return std::trunc(a);
    case Primitive::rint: return std::rint(a);
    case Primitive::fma: return std::fma(a, b, c);
    case Primitive::copysign: return std::copysign(a, b);
    case Primitive::exp: return std::exp(a);
    case Primitive::expm1: return std::expm1(a);
    case Primitive::log: return std::log(a);
    case Primitive::log1p: return std::log1p(a);
    case Primitive::log2: return std::log2(a);
    case Primitive::log10: return std::log10(a);
    case Primitive::pow: return std::pow(a, b);
    case Primitive::sin: return std::sin(a);
    case Primitive::cos: return std::cos(a);
    case Primitive::tan: return std::tan(a);
    case Primitive::asin: return std::asin(a);
    case Primitive::acos: return std::acos(a);
    case Primitive::atan: return std::atan(a);
    case Primitive::atan2: return std::atan2(a, b);
    case Primitive::sinh: return std::sinh(a);
    case Primitive::cosh: return std::cosh(a);
    case Primitive::tanh: return std::tanh(a);
    case Primitive::asinh: return std::asinh(a);
    case Primitive::acosh: return std::acosh(a);
    case Primitive::atanh: return std::atanh(a);
    default: return std::hypot(a, b);
  }
}

// In 64 unsigned bits, which wrap. The caller narrows the result to `width`.
std::uint64_t evaluate_integers(Primitive primitive, std::int64_t a, std::int64_t b, unsigned width) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  switch (primitive) {
    case Primitive::add: return x + y;
    case Primitive::subtract: return x - y;
    case Primitive::multiply: return x * y;
    case Primitive::divide: return b == 0 || b == -1 ? x * y : a / b;
    case Primitive::fmod: return b == 0 || b == -1 ? 0 : a % b;
    case Primitive::negate: return -x;
    case Primitive::abs: return a < 0 ? -x : x;
    case Primitive::bit_and: return x & y;
    case Primitive::bit_or: return x | y;
    case Primitive::bit_xor: return x ^ y;
    case Primitive::bit_not: return width == 1 ? x ^ 1U : ~x;
    case Primitive::shift_left: return y < width ? x << y : 0;
    default: return a >> (y < width ? y : width - 1);
  }
}
// clang-format on

// A NaN is left to the compiler, since a literal does not keep all its bits.
template <class T>
std::optional<Scalar> reinterpret(ScalarProgram& program, DType to, T value) {
  return dispatch(to, [&]<class To>(To) -> std::optional<Scalar> {
    if constexpr (sizeof(To) == sizeof(T)) {
      const auto result = std::bit_cast<To>(value);
      if (!std::isnan(value) && !std::isnan(result)) {
        return write(program, to, result);
      }
    }
    return std::nullopt;
  });
}

template <class T>
std::optional<Scalar> evaluate(ScalarProgram& program, const Step& step) {
  const T a = read<T>(program, step.operands[0]);
  const T b = read<T>(program, step.operands[1]);
  switch (step.primitive) {
    case Primitive::less:
      return write(program, step.dtype, a < b);
    case Primitive::less_equal:
      return write(program, step.dtype, a <= b);
    case Primitive::equal:
      return write(program, step.dtype, a == b);
    case Primitive::not_equal:
      return write(program, step.dtype, a != b);
    case Primitive::convert:
      return write(program, step.dtype, a);
    case Primitive::bitcast:
      return reinterpret(program, step.dtype, a);
    default:
      break;
  }
  if constexpr (std::is_floating_point_v<T>) {
    const T c = read<T>(program, step.operands[2]);
    return write(program, step.dtype, evaluate_floats(step.primitive, a, b, c));
  } else {
    const unsigned width = std::is_same_v<T, bool> ? 1 : 8 * sizeof(T);
    return write(program, step.dtype,
                 static_cast<T>(evaluate_integers(step.primitive, a, b, width)));
  }
}

}  // namespace

std::optional<Scalar> fold_literals(ScalarProgram& program, const Step& step) {
  if (step.primitive == Primitive::select) {
    return std::nullopt;  // Its condition alone decides it: see `fold_identity`.
  }
  for (const std::int32_t id : step.operands) {
    if (id >= 0 && program.steps()[id].primitive != Primitive::literal) {
      return std::nullopt;
    }
  }
  const StandardFloatMode float_mode;
  return dispatch(program.steps()[step.operands[0]].dtype,
                  [&]<class T>(T) { return evaluate<T>(program, step); });
}

}  // namespace pullback::detail
