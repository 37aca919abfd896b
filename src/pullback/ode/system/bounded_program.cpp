#include "pullback/ode/system/bounded_program.h"

#include <algorithm>

#include "pullback/ode/switches/interval.h"

namespace pullback::detail::integration {
namespace {

bool has_operands(const ScalarProgram::Step& step) {
  return BoundedProgram::Step{step}.has_operands();
}

// For a step whose operands are steady or affine.
bool keeps_affine(const ScalarProgram::Step& step, const std::vector<StepKind>& kinds) {
  const auto is_steady = [&](int i) {
    return kinds[step.operands[i]].variation == Variation::steady;
  };
  switch (step.primitive) {
    case Primitive::add:
    case Primitive::subtract:
    case Primitive::negate:
    case Primitive::convert:
      return is_floating(step.dtype);
    case Primitive::multiply:
    case Primitive::chain:
      return is_steady(0) || is_steady(1);
    case Primitive::divide:
      return is_steady(1);
    case Primitive::select:
      return is_steady(0);
    default:
      return false;
  }
}

}  // namespace

std::vector<StepKind> kinds_of(const ScalarProgram& program) {
  const auto& steps = program.steps();
  std::vector<StepKind> kinds(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const ScalarProgram::Step& step = steps[i];
    StepKind& kind = kinds[i];
    if (step.primitive == Primitive::load) {
      kind.reads_state = step.operands[0] == BoundedProgram::state_port;
      const bool moves = kind.reads_state || step.operands[0] == BoundedProgram::time_port;
      kind.variation = moves ? Variation::affine : Variation::steady;
    }
    if (!has_operands(step)) {
      continue;
    }
    for (const int operand : step.operands) {
      if (operand >= 0) {
        kind.variation = std::max(kind.variation, kinds[operand].variation);
        kind.reads_state = kind.reads_state || kinds[operand].reads_state;
      }
    }
    // An integer parameter is stored as its bits. Any other use of bits is not arithmetic.
    const bool reads_bits = step.primitive == Primitive::bitcast &&
                            (step.dtype != DType::int64 || kind.variation != Variation::steady ||
                             steps[step.operands[0]].primitive != Primitive::load);
    if (reads_bits || !can_enclose(step.primitive)) {
      kind.variation = Variation::opaque;
    } else if (kind.variation == Variation::affine && !keeps_affine(step, kinds)) {
      kind.variation = Variation::curved;
    }
  }
  return kinds;
}

BoundedProgram::BoundedProgram(const Routine& routine, const std::vector<StepKind>& kinds,
                               const std::vector<int>& outputs)
    : routine(&routine) {
  const auto& all = routine.lowered()->program().steps();
  Flags needed(all.size());
  Flags enclosed(all.size());
  for (const int output : outputs) {
    needed[output] = enclosed[output] = true;
  }
  for (auto i = std::ssize(all) - 1; i >= 0; --i) {
    for (const int operand : all[i].operands) {
      if (needed[i] && operand >= 0 && has_operands(all[i])) {
        needed[operand] = true;
        enclosed[operand] = enclosed[operand] || kinds[i].variation == Variation::curved;
      }
    }
  }
  std::vector<int> places(all.size(), -1);
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!needed[i]) {
      continue;
    }
    const int place = places[i] = static_cast<int>(steps.size());
    Step& step = steps.emplace_back(Step{all[i], kinds[i].variation});
    for (int& operand : step.operands) {
      operand = operand >= 0 && step.has_operands() ? places[operand] : operand;
    }
    if (step.variation != Variation::affine) {
      (step.variation == Variation::steady ? steady : curved).push_back(place);
      continue;
    }
    step.curve = curves++;
    for (const int operand : step.operands) {
      if (step.has_operands() && operand >= 0 && steps[operand].curve < 0) {
        steps[operand].curve = curves++;
      }
    }
    affine.push_back(place);
    if (enclosed[i]) {
      inputs.push_back(place);
    }
  }
  for (const int output : outputs) {
    results.push_back(places[output]);
  }
}

}  // namespace pullback::detail::integration
