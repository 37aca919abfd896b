#include "pullback/codegen/expand.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <span>

#include "pullback/codegen/maths.h"
#include "pullback/ir/nest.h"
#include "pullback/ir/scalar.h"

namespace pullback::detail {
namespace {

using Step = ScalarProgram::Step;

// Clearing each factor where the other is zero is a compare and a mask, at one lane too.
Scalar guarded_product(Scalar a, Scalar b, Scalar exception) {
  return exception.id < 0 ? select(b == 0, 0, a) * select(a == 0, 0, b)
                          : select(exception | ((a != 0) & (b != 0)), a * b, 0);
}

// Division by 0 traps, and so does that of the lowest integer by -1.
Scalar guarded_division(Primitive primitive, Scalar a, Scalar b) {
  const Scalar traps = (b == 0) | (b == -1);
  const Scalar divisor = select(traps, 1, b);
  return primitive == Primitive::divide ? select(traps, a * b, a / divisor) : fmod(a, divisor);
}

Scalar guarded_shift(Primitive primitive, Scalar a, Scalar count) {
  const auto last_bit = 8 * size_of(a.dtype()) - 1;
  const Scalar within = (count & last_bit) == count;
  return primitive == Primitive::shift_left ? select(within, a << (count & last_bit), 0)
                                            : a >> select(within, count, last_bit);
}

// The literal exponents for which a few roundings stay within 4 ULP.
std::optional<Scalar> short_power(Scalar x, Scalar exponent) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const double n = x.program->literal_value(exponent).value_or(0);
  if (std::abs(n) == 0.5 || n == 1.5) {
    // Unlike sqrt, pow gives +0 at -0 and +inf at -inf.
    const Scalar root = select(x == -infinity, infinity, abs(sqrt(x)));
    if (n == 1.5) {
      return root * abs(x);
    }
    return n > 0 ? root : 1 / root;
  }
  if (n == 3 || n == 4) {
    return x * x * (n == 3 ? x : x * x);
  }
  // Dividing twice keeps the results that are subnormal, where x * x has overflowed.
  return n == -2 ? std::optional(1 / x / x) : std::nullopt;
}

class Lowering {
 public:
  Lowering(ScalarProgram& lowered, bool plain_products, Callee callee)
      : lowered_(lowered), plain_products_(plain_products), callee_(callee) {}

  [[nodiscard]] Scalar rewrite(const Step& step, const std::vector<Scalar>& values) const {
    if (step.primitive == Primitive::load) {
      return lowered_.load(step.operands[0], step.operands[1]);
    }
    if (step.primitive == Primitive::literal) {
      return is_floating(step.dtype)
                 ? lowered_.literal(step.dtype, std::bit_cast<double>(step.bits))
                 : lowered_.integer_literal(step.dtype, static_cast<std::int64_t>(step.bits));
    }
    const auto operand = [&](int i) {
      return step.operands[i] < 0 ? Scalar{} : values[step.operands[i]];
    };
    if (step.primitive >= Primitive::variable && step.primitive <= Primitive::read) {
      return lowered_.emit_leaf(step.primitive, step.dtype, static_cast<int>(step.bits),
                                operand(0));
    }
    if (step.primitive == Primitive::pass) {
      return operand(0);
    }
    if (step.primitive == Primitive::receive) {
      return {&lowered_, operand(0).id + static_cast<std::int32_t>(step.bits)};
    }
    return is_call(step) ? rewrite_call(step.primitive, operand(0), operand(1))
                         : rewrite_instruction(step, operand(0), operand(1), operand(2));
  }

 private:
  [[nodiscard]] Scalar rewrite_call(Primitive function, Scalar a, Scalar b) const {
    if (const auto power = function == Primitive::pow ? short_power(a, b) : std::nullopt) {
      return *power;
    }
    return callee_ == Callee::module ? lowered_.emit(function, a, b)
                                     : maths::expand(function, a, b);
  }

  [[nodiscard]] Scalar rewrite_instruction(const Step& step, Scalar a, Scalar b, Scalar c) const {
    switch (step.primitive) {
      case Primitive::chain:
        return plain_products_ ? a * b : guarded_product(a, b, c);
      case Primitive::divide:
      case Primitive::fmod:
        return is_floating(step.dtype) ? a / b : guarded_division(step.primitive, a, b);
      case Primitive::shift_left:
      case Primitive::shift_right:
        return guarded_shift(step.primitive, a, b);
      case Primitive::convert:
        return step.dtype == DType::boolean ? a != 0 : convert(a, step.dtype);
      case Primitive::bitcast:
        return bitcast(a, step.dtype);
      default:
        return lowered_.emit(step.primitive, a, b, c);
    }
  }

  ScalarProgram& lowered_;
  bool plain_products_;
  Callee callee_;
};

// Which of the products in which a zero wins are taken as plain ones.
enum class Plain : std::uint8_t { none, promising, all };

Callee expand_steps(const ScalarProgram& program, Plain plain, ScalarProgram& lowered,
                    std::vector<Scalar>& roots, int& allowance) {
  const bool plain_products = plain != Plain::none;
  const std::vector<Step>& steps = program.steps();
  const std::vector<bool> needed = needed_steps(program, roots, plain_products);
  int calls = 0;
  for (std::size_t id = 0; id < steps.size(); ++id) {
    calls += needed[id] && is_call(steps[id]) ? 1 : 0;
  }
  const Callee callee =
      calls > std::min(allowance, most_expansions) ? Callee::module : Callee::c_library;
  allowance -= callee == Callee::c_library ? calls : 0;

  for (const ScalarProgram::Port& port : program.ports()) {
    lowered.add_port(port);
  }
  const Lowering lowering(lowered, plain_products, callee);
  const Lowering guarding(lowered, false, callee);
  std::vector<Scalar> values(steps.size());
  for (std::size_t id = 0; id < steps.size(); ++id) {
    if (needed[id] && steps[id].primitive == Primitive::iterate) {
      // It stands for its first receive, which the others follow.
      const auto& body = program.body(steps[id]);
      const auto end = values.begin() + static_cast<std::ptrdiff_t>(id);
      values[id] = lowered.iterate(body, {end - body->ports()[0].count, end})[0];
    } else if (needed[id]) {
      const bool guards = plain == Plain::promising && !may_be_plain(program, steps[id]);
      values[id] = (guards ? guarding : lowering).rewrite(steps[id], values);
    }
  }
  for (Scalar& root : roots) {
    root = values[root.id];
  }
  return callee;
}

}  // namespace

Callee expand(const ScalarProgram& program, bool plain_products, ScalarProgram& lowered,
              std::vector<Scalar>& roots, int& allowance) {
  return expand_steps(program, plain_products ? Plain::promising : Plain::none, lowered, roots,
                      allowance);
}

Callee expand(const ScalarProgram& program, bool plain_products, ScalarProgram& lowered) {
  std::vector<Scalar> stored;
  for (const ScalarProgram::Store& store : program.stores()) {
    stored.push_back({.id = store.value});
  }
  int allowance = most_expansions;
  const Callee callee =
      expand_steps(program, plain_products ? Plain::all : Plain::none, lowered, stored, allowance);
  auto value = stored.begin();
  for (const ScalarProgram::Store& store : program.stores()) {
    lowered.store(store.port, store.element, *value++);
  }
  return callee;
}

bool may_be_plain(const ScalarProgram& program, const Step& step) {
  const auto is_finite = [&program](std::int32_t id) {
    const Step& factor = program.steps()[id];
    return factor.primitive != Primitive::literal ||
           std::isfinite(std::bit_cast<double>(factor.bits));
  };
  return step.primitive == Primitive::chain &&
         (step.operands[2] >= 0 || (is_finite(step.operands[0]) && is_finite(step.operands[1])));
}

int weight_of(const ScalarProgram::Step& step) {
  constexpr int division = 5;
  if (is_call(step)) {
    return steps_of_a_call;
  }
  if (step.primitive == Primitive::divide || step.primitive == Primitive::sqrt) {
    return division;
  }
  const bool is_given = step.primitive == Primitive::literal ||
                        (step.primitive >= Primitive::variable && step.primitive < Primitive::read);
  return is_given ? 0 : 1;
}

}  // namespace pullback::detail
