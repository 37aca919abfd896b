// Identities that hold for every operand. x + 0 and x * 0 are not among them for floats.
#include <bit>
#include <cmath>

#include "pullback/ir/scalar.h"
#include "pullback/ir/scalar_fold.h"

namespace pullback::detail {
namespace {

using Folded = std::optional<Scalar>;

Folded when(bool holds, Scalar value) { return holds ? Folded(value) : std::nullopt; }

// Whether 1 / value is exact and normal in both floating dtypes.
bool has_exact_reciprocal(double value) {
  int exponent = 0;
  return std::abs(std::frexp(value, &exponent)) == 0.5 && std::abs(exponent) < 120;
}

Folded fold_power(Scalar x, double exponent) {
  if (exponent == 0) {
    return scalar_like(1, x);
  }
  if (exponent == 2) {
    return x * x;
  }
  return exponent == -1 ? 1 / x : when(exponent == 1, x);
}

// As far as its last few steps show. A sum is -0 only if both its terms are.
bool may_be_negative_zero(const ScalarProgram& program, std::int32_t id, int depth = 4) {
  const auto [primitive, dtype, operands, bits] = program.steps()[id];
  switch (primitive) {
    case Primitive::literal:
      return bits == std::bit_cast<std::uint64_t>(-0.0);
    case Primitive::abs:
    case Primitive::exp:
      return false;
    case Primitive::multiply:
      return operands[0] != operands[1];
    case Primitive::add:
      return depth == 0 || (may_be_negative_zero(program, operands[0], depth - 1) &&
                            may_be_negative_zero(program, operands[1], depth - 1));
    default:
      return true;
  }
}

// `x` and a floating literal.
Folded fold_floats(Primitive primitive, Scalar x, double value) {
  switch (primitive) {
    case Primitive::add:
      return when(value == 0 && (std::signbit(value) || !may_be_negative_zero(*x.program, x.id)),
                  x);
    case Primitive::subtract:
      return when(value == 0 && !std::signbit(value), x);
    case Primitive::multiply:
      return when(value == 1, x);
    case Primitive::divide:
      return has_exact_reciprocal(value) ? x * (1 / value) : Folded();
    case Primitive::chain:
      if (value == 0) {
        return scalar_like(0, x);
      }
      return std::isfinite(value) ? x * value : Folded();
    case Primitive::pow:
      return fold_power(x, value);
    default:
      return std::nullopt;
  }
}

// `x` and a literal `y`, both integers or both bools.
Folded fold_integers(Primitive primitive, Scalar x, Scalar y, double value) {
  const bool all_ones = value == (x.dtype() == DType::boolean ? 1 : -1);
  switch (primitive) {
    case Primitive::add:
    case Primitive::subtract:
    case Primitive::shift_left:
    case Primitive::shift_right:
      return when(value == 0, x);
    case Primitive::bit_xor:
      return all_ones ? ~x : when(value == 0, x);
    case Primitive::multiply:
    case Primitive::divide:
      return value == 0 ? y : when(value == 1, x);
    case Primitive::fmod:
      return std::abs(value) <= 1 ? scalar_like(0, x) : Folded();
    case Primitive::bit_and:
      return value == 0 ? y : when(all_ones, x);
    case Primitive::bit_or:
      return all_ones ? y : when(value == 0, x);
    default:
      return std::nullopt;
  }
}

// An integer or a bool with itself.
Folded fold_repeated(Primitive primitive, Scalar x) {
  switch (primitive) {
    case Primitive::subtract:
    case Primitive::bit_xor:
      return scalar_like(0, x);
    case Primitive::bit_and:
    case Primitive::bit_or:
      return x;
    case Primitive::equal:
    case Primitive::less_equal:
      return x.program->literal(DType::boolean, 1);
    case Primitive::not_equal:
    case Primitive::less:
      return x.program->literal(DType::boolean, 0);
    default:
      return std::nullopt;
  }
}

Folded fold_unary(Primitive primitive, Scalar x) {
  const ScalarProgram::Step inner = x.program->steps()[x.id];
  if (primitive == Primitive::abs && inner.primitive == Primitive::negate) {
    return abs(Scalar{x.program, inner.operands[0]});
  }
  const bool undoes_itself = primitive == Primitive::negate || primitive == Primitive::bit_not;
  return when(undoes_itself && inner.primitive == primitive, {x.program, inner.operands[0]});
}

}  // namespace

Folded fold_identity(ScalarProgram& program, const ScalarProgram::Step& step) {
  const Scalar a{&program, step.operands[0]};
  const Scalar b{&program, step.operands[1]};
  const Scalar c{&program, step.operands[2]};
  if (b.id < 0) {
    return fold_unary(step.primitive, a);
  }
  if (step.primitive == Primitive::select) {
    const std::optional<double> condition = program.literal_value(a);
    return condition ? (*condition != 0 ? b : c) : when(b.id == c.id, b);
  }
  const bool floating = is_floating(a.dtype());
  if (const std::optional<double> value = program.literal_value(b)) {
    return floating ? fold_floats(step.primitive, a, *value)
                    : fold_integers(step.primitive, a, b, *value);
  }
  if (floating && step.primitive == Primitive::divide && program.literal_value(a) == -1.0) {
    return -(1 / b);  // A reciprocal and its slope then share a division.
  }
  return a.id == b.id && !floating ? fold_repeated(step.primitive, a) : std::nullopt;
}

}  // namespace pullback::detail
