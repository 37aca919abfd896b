// A problem and one derivative of it, as routines that the stepper can call.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "pullback/ode/system/guard_programs.h"
#include "pullback/ode/system/pulse_program.h"
#include "pullback/ode/system/routine.h"
#include "pullback/ode/system/stepper_functions.h"

namespace pullback::detail::integration {

// Reverse routines take a cotangent for each output after the inputs, and return one for each
// moving input.
enum class Sweep : std::uint8_t {
  forward,
  reverse,
  reverse_state,  // Leaves the cotangents of the parameters alone.
};

class System {
 public:
  System(const Problem& problem, Derivative derivative);

  // Each is built at first use, so a solve compiles only what it meets.
  [[nodiscard]] const Routine& routine(FormKind kind, Sweep sweep = Sweep::forward,
                                       int event = 0) const {
    const int form = static_cast<int>(kind) + event;
    return routines_[form * sweeps + static_cast<int>(sweep)].get(
        [&] { return build(form, sweep, {}); });
  }
  // For an event that others are joined to, or that another guard than its own has set off.
  [[nodiscard]] std::shared_ptr<const Routine> joint_routine(Sweep sweep, int event,
                                                             const Occasion& occasion) const;
  // Whether f has a reverse rule.
  [[nodiscard]] bool can_transpose() const;
  // Whether f has the one more derivative that the stiff method needs, and it is not too large.
  [[nodiscard]] bool can_step_stiffly() const;
  [[nodiscard]] const GuardPrograms& guard_programs() const;
  [[nodiscard]] const PulseProgram& pulse_program() const;
  [[nodiscard]] bool runs_on_lanes() const { return routine(FormKind::slope).lowered() != nullptr; }

  const Problem& problem;
  const Derivative derivative;
  const Index rows;  // Of the state, with all its blocks.
  ParameterLayout layout;
  // Set once a reverse sweep with plain products has given NaN, so that no other tries them.
  mutable std::atomic<bool> needs_chain = false;
  // What all groups share of `FusedStages`, forward and in reverse.
  struct Fused {
    std::atomic<Index> steps_taken = 0;
    Once<Kernel> kernels[4];  // For widths 1, 2, 4 and 8.
  };
  mutable Fused fused[2];

 private:
  static constexpr int sweeps = 3;

  [[nodiscard]] std::unique_ptr<Routine> build(int kind, Sweep sweep,
                                               const Occasion& occasion) const;
  [[nodiscard]] std::vector<int> slots_of(const Form& form) const;
  [[nodiscard]] Arrays lifted(const Form& form, const std::vector<int>& slots, int order,
                              const Arrays& fixed, const Arrays& inputs) const;
  [[nodiscard]] Arrays pulled_back(const Form& form, Sweep sweep, const Arrays& fixed,
                                   const Arrays& inputs, const Arrays& cotangents,
                                   Blueprint& blueprint) const;
  [[nodiscard]] StepBudget step_budget(int kind, Sweep sweep, const Graph& graph) const;

  std::vector<std::vector<int>> parameter_slots_;  // Those of each parameter and its tangents.
  std::vector<Once<Routine>> routines_;
  Recent<Routine, 1024> joint_routines_;
  Once<bool> can_transpose_;
  Once<bool> can_step_stiffly_;
  Once<GuardPrograms> guard_programs_;
  Once<PulseProgram> pulse_program_;
};

}  // namespace pullback::detail::integration
