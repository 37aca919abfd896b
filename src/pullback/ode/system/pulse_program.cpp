#include "pullback/ode/system/pulse_program.h"

#include "pullback/ode/system/system.h"

namespace pullback::detail::integration {
namespace {

void add_features(PulseProgram& pulses, bool with_waves) {
  using Scale = PulseProgram::Scale;
  const auto& steps = pulses.program.steps;
  // A divisor made of exponentials, as in a logistic function, changes only where they do.
  Flags follows_features(steps.size());
  for (const int step : pulses.program.steady) {
    follows_features[step] = true;
  }
  for (const int i : pulses.program.curved) {
    const auto [a, b, c] = steps[i].operands;
    switch (steps[i].primitive) {
      case Primitive::exp:
      case Primitive::expm1:
      case Primitive::sinh:
      case Primitive::cosh:
      case Primitive::tanh:
      case Primitive::atan:
        pulses.features.push_back({i, a, Scale::unit});
        follows_features[i] = true;
        break;
      case Primitive::divide:
        if (!follows_features[b]) {
          pulses.features.push_back({i, b, Scale::distance});
        }
        break;
      case Primitive::sqrt:
      case Primitive::log:
        if (!follows_features[a]) {
          pulses.features.push_back({i, a, Scale::distance});
        }
        break;
      case Primitive::sin:
      case Primitive::cos:
        if (with_waves) {
          pulses.features.push_back({i, a, Scale::phase});
        }
        break;
      case Primitive::hypot:
        pulses.features.push_back({i, i, Scale::distance});
        break;
      case Primitive::pow:
        if (!follows_features[a]) {
          pulses.features.push_back({i, a, Scale::power});
        }
        if (steps[b].variation != Variation::steady) {
          pulses.features.push_back({i, b, Scale::unit});
        }
        break;
      case Primitive::add:
      case Primitive::subtract:
      case Primitive::multiply:
        follows_features[i] = follows_features[a] && follows_features[b];
        break;
      case Primitive::negate:
      case Primitive::convert:
        follows_features[i] = follows_features[a];
        break;
      default:
        break;
    }
  }
}

// The last steps that can be bounded, on the way to the program's outputs.
std::vector<int> bounded_frontier(const ScalarProgram& program,
                                  const std::vector<StepKind>& kinds) {
  std::vector<int> frontier;
  Flags reached(kinds.size());
  for (const ScalarProgram::Store& store : program.stores()) {
    reached[store.value] = true;
  }
  for (auto i = std::ssize(kinds) - 1; i >= 0; --i) {
    if (reached[i] && kinds[i].variation == Variation::curved) {
      frontier.push_back(static_cast<int>(i));
    }
    for (const int operand : program.steps()[i].operands) {
      if (reached[i] && kinds[i].variation == Variation::opaque && operand >= 0) {
        reached[operand] = true;
      }
    }
  }
  return frontier;
}

}  // namespace

PulseProgram::PulseProgram(const System& system) {
  const Problem& problem = system.problem;
  for (const FormKind kind : {FormKind::pulses, FormKind::timed_pulses}) {
    if (!problem.has_pulses(kind == FormKind::pulses)) {
      continue;
    }
    const Routine& routine = system.routine(kind);
    if (routine.lowered() != nullptr) {
      const std::vector<StepKind> kinds = kinds_of(routine.lowered()->program());
      program =
          BoundedProgram(routine, kinds, bounded_frontier(routine.lowered()->program(), kinds));
      has_kinks = problem.has_loose_kinks && kind == FormKind::pulses;
      add_features(*this, problem.is_arbitrary);
      return;
    }
  }
}

}  // namespace pullback::detail::integration
