#include "pullback/ode/system/guard_programs.h"

#include "pullback/ode/system/system.h"

namespace pullback::detail::integration {

GuardPrograms::GuardPrograms(const System& system) {
  const Problem& problem = system.problem;
  // Unrolled guards tell time from state element by element, and others only array by array.
  const Routine* routine = nullptr;
  bool has_all = true;
  for (const FormKind kind : {FormKind::guards, FormKind::long_guards, FormKind::timed_guards}) {
    if (routine == nullptr && problem.guard_count > 0 &&
        system.routine(kind).lowered() != nullptr) {
      routine = &system.routine(kind);
      has_all = kind != FormKind::timed_guards;
    }
  }
  const std::vector<StepKind> kinds =
      routine != nullptr ? kinds_of(routine->lowered()->program()) : std::vector<StepKind>();
  std::vector<Index> unbounded;
  for (const GuardGroup& group : problem.groups) {
    const bool is_there = routine != nullptr && (has_all || (group.dependence & on_state) == 0);
    for (Index guard = group.first; guard < group.first + group.count; ++guard) {
      const StepKind kind = is_there ? kinds[routine->lowered()->program().stores()[guard].value]
                                     : StepKind{Variation::opaque};
      const bool is_opaque = kind.variation == Variation::opaque;
      (is_opaque ? unbounded : kind.reads_state ? watched : timed).push_back(guard);
    }
  }
  if (routine != nullptr) {
    const auto program_for = [&](const std::vector<Index>& guards) {
      std::vector<int> steps;
      steps.reserve(guards.size());
      for (const Index guard : guards) {
        steps.push_back(routine->lowered()->program().stores()[guard].value);
      }
      return BoundedProgram(*routine, kinds, steps);
    };
    clock = program_for(timed);
    watch = program_for(watched);
    clock_reads_mode.assign(problem.mode_count, routine->lowered()->prelude.has_value());
  }
  watched.insert(watched.end(), unbounded.begin(), unbounded.end());
  for (const BoundedProgram::Step& step : clock.steps) {
    if (step.primitive == Primitive::load && step.operands[0] == BoundedProgram::modes_port) {
      clock_reads_mode[step.operands[1]] = true;
    }
  }
}

}  // namespace pullback::detail::integration
