#include "pullback/ode/problem/clock_program.h"

#include <algorithm>

#include "pullback/ode/problem/system.h"

namespace pullback::detail::integration {
namespace {

using Step = ScalarProgram::Step;

constexpr int time_port = 0;
constexpr int modes_port = 1;
constexpr int state_port = 2;

bool has_operands(const Step& step) {
  return step.primitive != Primitive::load && step.primitive != Primitive::literal;
}

// A step that cannot be bounded counts as depending on the state.
std::vector<Dependence> dependences(const std::vector<Step>& steps, bool takes_state) {
  std::vector<Dependence> varies(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    if (step.primitive == Primitive::load) {
      const int port = step.operands[0];
      varies[i] = port == time_port ? on_time : takes_state && port == state_port ? on_state : 0;
    }
    if (!has_operands(step)) {
      continue;
    }
    for (const int operand : step.operands) {
      varies[i] |= operand < 0 ? 0 : varies[operand];
    }
    const bool reads_bits =
        step.primitive == Primitive::bitcast &&
        (step.dtype != DType::int64 || steps[step.operands[0]].primitive != Primitive::load);
    varies[i] |= reads_bits || !can_enclose(step.primitive) ? on_state : 0;
  }
  return varies;
}

}  // namespace

ClockProgram::ClockProgram(const System& system) {
  const Problem& problem = system.problem;
  const auto has_time = [](const GuardGroup& group) { return (group.dependence & on_time) != 0; };
  if (std::any_of(problem.groups.begin(), problem.groups.end(), has_time)) {
    // Unrolled guards tell time from state element by element, and others only array by array.
    routine = &system.routine(FormKind::guards);
    takes_state = routine->lowered() != nullptr;
    routine = takes_state ? routine : &system.routine(FormKind::timed_guards);
  }
  if (routine != nullptr && routine->lowered() != nullptr) {
    select(problem);
  }
  for (Index guard = 0; guard < problem.guard_count; ++guard) {
    if (!std::binary_search(timed.begin(), timed.end(), guard)) {
      watched.push_back(guard);
    }
  }
}

void ClockProgram::select(const Problem& problem) {
  const Lowered& lowered = *routine->lowered();
  const std::vector<Step>& steps = lowered.program.steps();
  const std::vector<Dependence> varies = dependences(steps, takes_state);
  Flags needed(steps.size());
  for (const GuardGroup& group : problem.groups) {
    for (Index guard = group.first; guard < group.first + group.count; ++guard) {
      const int result = lowered.program.stores()[guard].value;
      if ((varies[result] & on_state) == 0 && (takes_state || (group.dependence & on_state) == 0)) {
        timed.push_back(guard);
        results.push_back(result);
        needed[result] = true;
      }
    }
  }
  reads_mode.assign(problem.mode_count, lowered.prelude.has_value());
  for (int i = static_cast<int>(steps.size()) - 1; i >= 0; --i) {
    if (!needed[i]) {
      continue;
    }
    (varies[i] == 0 ? steady_steps : moving_steps).push_back(i);
    if (steps[i].primitive == Primitive::load && steps[i].operands[0] == modes_port) {
      reads_mode[steps[i].operands[1]] = true;
    }
    for (const int operand : steps[i].operands) {
      if (operand >= 0 && has_operands(steps[i])) {
        needed[operand] = true;
      }
    }
  }
  std::reverse(steady_steps.begin(), steady_steps.end());
  std::reverse(moving_steps.begin(), moving_steps.end());
}

}  // namespace pullback::detail::integration
