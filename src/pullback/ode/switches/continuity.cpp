#include "pullback/ode/switches/continuity.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/elementwise_op.h"

namespace pullback::detail::integration {
namespace {

constexpr int deepest_formula = 8;

// Whether the result is away from zero where its operand is at zero. `has_generic`: whether it has
// another operand, which is not zero.
bool lifts(const Op& op, bool has_generic) {
  const Algebra algebra = op.algebra();
  const bool takes_larger = algebra.pieces == Pieces::larger_operand && !algebra.reversed;
  return algebra.sign == ResultSign::positive || algebra.nonzero_at_zero ||
         (has_generic && (algebra.offsets() || takes_larger || algebra.curve == Curve::norm));
}

}  // namespace

// The formula of a value where the two sides of a comparison are equal. Equal formulas get one
// number, after constants are folded and x - x, 0 x and the like are simplified.
class Continuity::Boundary {
 public:
  Boundary(const Continuity& owner, const Instruction& comparison) : owner_(owner) {
    equate(comparison.inputs[0], comparison.inputs[1]);
    for (const ValueId side : comparison.inputs) {
      const Instruction* maker = owner.makers_[side];
      if (maker != nullptr && maker->op->algebra().cancels && number(given_.at(side)) == 0.0) {
        equate(maker->inputs[0], maker->inputs[1]);
      }
    }
  }

  bool is_zero(ValueId id) { return number(formula(id, 0)) == 0.0; }

  bool are_equal(ValueId a, ValueId b) {
    const int first = formula(a, 0);
    const int second = formula(b, 0);
    const std::optional<double> x = number(first);
    const std::optional<double> y = number(second);
    return first == second ||
           (x && y &&
            std::abs(*x - *y) <= 4 * std::numeric_limits<double>::epsilon() * std::abs(*x));
  }

 private:
  // The same number for both, which is that of the simpler.
  void equate(ValueId a, ValueId b) {
    const int first = formula(a, 0);
    const int second = formula(b, 0);
    given_[a] = given_[b] = number(first) ? first : second;
  }

  int formula(ValueId id, int depth) {
    if (given_.contains(id)) {
      return given_[id];
    }
    if (const Array* value = owner_.constant(id)) {
      return of_number(value->item());
    }
    const Instruction* maker = owner_.makers_[id];
    if (maker == nullptr || depth == deepest_formula || !is_smooth(*maker)) {
      return named("value", {id});
    }
    std::vector<int> operands;
    for (const ValueId operand : maker->inputs) {
      operands.push_back(formula(operand, depth + 1));
    }
    return simplified(*maker, std::move(operands));
  }

  int simplified(const Instruction& maker, std::vector<int> operands) {
    if (std::ranges::all_of(operands, [&](int operand) { return number(operand).has_value(); })) {
      Arrays values;
      for (std::size_t i = 0; i < operands.size(); ++i) {
        values.push_back(
            astype(numbers_.at(operands[i]), owner_.graph_.types[maker.inputs[i]].dtype));
      }
      const double value = apply_op(maker.op, values)[0].item();
      return std::isfinite(value) ? of_number(value) : named("value", {maker.outputs[0]});
    }
    const auto is = [&](int i, double value) { return number(operands[i]) == value; };
    const Algebra algebra = maker.op->algebra();
    if (algebra.neutral && is(0, *algebra.neutral) && algebra.commutes) {
      return operands[1];
    }
    if (algebra.neutral && is(1, *algebra.neutral)) {
      return operands[0];
    }
    if (algebra.commutes) {
      std::ranges::sort(operands);
    }
    const bool vanishes = (algebra.multiplies() && (is(0, 0) || is(1, 0))) ||
                          (algebra.divides() && is(0, 0)) ||
                          (algebra.cancels && operands[0] == operands[1]);
    return vanishes ? of_number(0)
                    : named(text(maker.op->name(), "[", maker.op->attributes(), "]"),
                            std::move(operands));
  }

  [[nodiscard]] bool is_smooth(const Instruction& step) const {
    const ElementwiseOp* op = as_elementwise(*step.op);
    const auto floating = [&](ValueId id) { return is_floating(owner_.graph_.types[id].dtype); };
    return op != nullptr && op->smoothness() == Smoothness::smooth && floating(step.outputs[0]) &&
           op->algebra().origin != Origin::converted && std::ranges::all_of(step.inputs, floating);
  }

  int named(std::string name, std::vector<int> operands) {
    const int next = static_cast<int>(formulas_.size() + numbers_.size());
    return formulas_.try_emplace({std::move(name), std::move(operands)}, next).first->second;
  }
  int of_number(double value) {
    for (const auto& [formula, known] : numbers_) {
      if (known == value) {
        return formula;
      }
    }
    return numbers_.emplace(formulas_.size() + numbers_.size(), value).first->first;
  }
  [[nodiscard]] std::optional<double> number(int formula) const {
    return numbers_.contains(formula) ? std::optional(numbers_.at(formula)) : std::nullopt;
  }

  const Continuity& owner_;
  std::map<ValueId, int> given_;
  std::map<std::pair<std::string, std::vector<int>>, int> formulas_;
  std::map<int, double> numbers_;
};

Continuity::Continuity(const Graph& graph)
    : graph_(graph),
      makers_(graph.types.size()),
      readers_(graph.types.size()),
      constants_(graph.types.size()) {
  for (const Instruction& instruction : graph.instructions) {
    for (const ValueId id : instruction.inputs) {
      readers_[id].push_back(&instruction);
    }
    for (const ValueId id : instruction.outputs) {
      makers_[id] = &instruction;
    }
  }
  for (const Constant& constant : graph.constants) {
    constants_[constant.id] = &constant.value;
  }
}

const Array* Continuity::constant(ValueId id) const {
  return constants_[id] != nullptr && constants_[id]->rank() == 0 ? constants_[id] : nullptr;
}

// A parameter, or a constant other than zero.
bool Continuity::is_generic(ValueId id) const {
  return makers_[id] == nullptr && id != graph_.inputs[0] && id != graph_.inputs[1] &&
         (constant(id) == nullptr || constant(id)->item() != 0);
}

bool Continuity::pieces_meet(const Instruction& comparison,
                             std::vector<const Instruction*>& kinks) const {
  Boundary boundary(*this, comparison);
  for (ValueIds results = comparison.outputs; !results.empty();) {
    const ValueId id = results.back();
    results.pop_back();
    for (const Instruction* reader : readers_[id]) {
      const Algebra algebra = reader->op->algebra();
      const ValueIds& operands = reader->inputs;
      if (algebra.origin == Origin::converted) {
        results.push_back(reader->outputs[0]);
        continue;
      }
      const bool meets = algebra.multiplies()
                             ? boundary.is_zero(operands[0] == id ? operands[1] : operands[0])
                             : algebra.origin == Origin::chosen &&
                                   is_floating(graph_.types[operands[1]].dtype) &&
                                   boundary.are_equal(operands[1], operands[2]);
      if (!meets || std::ranges::count(operands, id) != 1) {
        return false;
      }
      kinks.push_back(reader);
    }
    if (std::ranges::count(graph_.outputs, id) > 0) {
      return false;
    }
  }
  return true;
}

bool Continuity::makes_only_kinks(const Instruction& comparison) const {
  std::vector<const Instruction*> kinks;
  return pieces_meet(comparison, kinks) &&
         std::ranges::all_of(kinks, [&](const Instruction* kink) { return stays_a_kink(*kink); });
}

// A kink can be flat on one side, and zero there. A product with a matrix mixes that away.
bool Continuity::stays_a_kink(const Instruction& kink) const {
  const auto has_generic = [&](const Instruction& step) {
    return std::ranges::any_of(step.inputs, [&](ValueId id) { return is_generic(id); });
  };
  // The values that the kink reaches, each with whether it may vanish with it.
  std::map<ValueId, bool> reached{
      {kink.outputs[0],
       !(kink.op->algebra().pieces == Pieces::larger_operand && has_generic(kink))}};
  // Later values have higher numbers, so the loop visits those that it adds.
  for (const auto& [id, vanishes] : reached) {
    for (const Instruction* reader : readers_[id]) {
      const Algebra algebra = reader->op->algebra();
      if (algebra.contracts() || algebra.classifies) {
        continue;
      }
      if (std::vector<const Instruction*> kinks;
          algebra.pieces == Pieces::order && pieces_meet(*reader, kinks)) {
        continue;
      }
      const ElementwiseOp* op = as_elementwise(*reader->op);
      const Array* exponent = algebra.curve == Curve::power ? constant(reader->inputs[1]) : nullptr;
      const bool divides = (algebra.divides() && reader->inputs[1] == id) ||
                           (exponent != nullptr && exponent->item() < 0);
      if (!is_floating(graph_.types[reader->outputs[0]].dtype) || (divides && vanishes) ||
          (op != nullptr && op->smoothness() == Smoothness::jumping)) {
        return false;
      }
      const bool is_lifted = lifts(*reader->op, has_generic(*reader));
      for (const ValueId output : reader->outputs) {
        reached[output] = reached[output] || (vanishes && !is_lifted);
      }
    }
  }
  return true;
}

}  // namespace pullback::detail::integration
