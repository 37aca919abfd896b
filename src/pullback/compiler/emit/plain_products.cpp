#include "pullback/compiler/emit/plain_products.h"

#include <algorithm>
#include <set>
#include <utility>

#include "pullback/codegen/expand.h"
#include "pullback/graph/lists.h"
#include "pullback/ir/scalar.h"

namespace pullback::detail::compiler {
namespace {

using Step = ScalarProgram::Step;

// The operands of which a NaN makes the step NaN, or -1.
std::array<std::int32_t, 3> contagious_operands(const Step& step) {
  switch (step.primitive) {
    case Primitive::chain:
      return {step.operands[0], step.operands[1], -1};
    case Primitive::add:
    case Primitive::subtract:
    case Primitive::multiply:
    case Primitive::divide:
    case Primitive::negate:
    case Primitive::fma:
    case Primitive::convert:
      return is_floating(step.dtype) ? step.operands : std::array{-1, -1, -1};
    default:
      return {-1, -1, -1};
  }
}

// Takes the tests for NaN out of the nest's checks, and returns what they test.
std::vector<Scalar> take_nan_checks(Nest& nest) {
  ScalarProgram& program = nest.program;
  std::vector<Scalar> tested;
  std::set<std::int32_t> pending;
  if (const Scalar all = std::exchange(nest.failed, {}); all.program != nullptr) {
    pending.insert(all.id);
  }
  while (!pending.empty()) {
    const Scalar check{&program, pending.extract(*pending.rbegin()).value()};
    const auto [primitive, dtype, operands, bits] = program.steps()[check.id];
    if (primitive == Primitive::bit_or) {
      pending.insert({operands[0], operands[1]});
    } else if (primitive == Primitive::not_equal && operands[0] == operands[1]) {
      tested.push_back({&program, operands[0]});
    } else {
      nest.failed = nest.failed.program == nullptr ? check : nest.failed | check;
    }
  }
  return tested;
}

}  // namespace

void take_products_as_plain(Nest& nest, const std::vector<Scalar>& doubtful) {
  ScalarProgram& program = nest.program;
  const std::vector<bool> needed = needed_steps(program, roots_of(nest), true);
  const auto count = std::ssize(needed);
  // Whether a step would be NaN if some product were wrong.
  std::vector<bool> shows(count);
  std::vector<bool> is_product(count);
  // A careful run has those checks, so here they are doubts too, and one may cover another.
  for (const Scalar step : joined(take_nan_checks(nest), doubtful)) {
    is_product[step.id] = true;
  }
  for (std::int32_t id = 0; id < count; ++id) {
    const Step& step = program.steps()[id];
    is_product[id] = needed[id] && (is_product[id] || may_be_plain(program, step));
    shows[id] =
        is_product[id] || std::ranges::any_of(contagious_operands(step),
                                              [&](std::int32_t k) { return k >= 0 && shows[k]; });
  }
  std::vector<bool> is_covered(count);
  for (Nest::Write& write : nest.writes) {
    write.is_watched = write.fold == Fold::add && shows[write.value.id];
    is_covered[write.value.id] = is_covered[write.value.id] || write.is_watched;
  }
  for (auto id = static_cast<std::int32_t>(count) - 1; id >= 0; --id) {
    if (is_product[id] && !is_covered[id]) {
      const Scalar product{&program, id};
      const Scalar is_nan = product != product;  // NOLINT(misc-redundant-expression)
      nest.spoiled = nest.spoiled.program == nullptr ? is_nan : nest.spoiled | is_nan;
    }
    for (const std::int32_t operand : contagious_operands(program.steps()[id])) {
      if (operand >= 0 && (is_product[id] || is_covered[id])) {
        is_covered[operand] = true;
      }
    }
  }
  nest.plain_products = true;
}

}  // namespace pullback::detail::compiler
