// What an error estimate cannot see in a step that it has passed: a crossing, a pulse between the
// stages, a jump with no guard, and a linear system that has lost its digits.
#pragma once

#include "pullback/ode/driver/crossings.h"
#include "pullback/ode/driver/pulses.h"
#include "pullback/ode/driver/state_crossings.h"
#include "pullback/ode/driver/step_control.h"

namespace pullback::detail::integration {

class Inspection {
 public:
  struct Verdict {
    Mask accepted = 0;
    Mask crossed = 0;  // Their steps have been cut at the crossing.
  };

  Inspection(MemberProgress& course, StepControl& control);

  [[nodiscard]] bool watches() const { return watch_.is_needed(); }
  // For the lanes whose attempts have `passed`. It completes the `interpolated` among them. One
  // that is not accepted has its next length set, or has failed.
  Verdict inspect(Node* steps, Mask attempted, Mask passed, Mask interpolated);

  Crossings::Approach approaches[max_width];

 private:
  bool cut_at_crossing(int lane, Node& step);
  // These return 1 if the step stands, and otherwise the fraction of it to try instead.
  double check_pulses(int lane, const Node& step);
  double check_waking(int lane);
  double check_crossing(int lane, const Node& step);
  double check_digits(int lane, const Node& step);
  double check_pace(int lane, const Node& step);

  MemberProgress& course_;
  Group& group_;
  Stepper& stepper_;
  StepControl& control_;
  StateCrossings watch_;
  Pulses pulses_;
  Mask woken_ = 0;   // The lanes whose last attempt was shortened for an event that left zero.
  PerLane paced_;    // The length of the last step that `check_pace` passed.
  PerLane doubted_;  // How far from the start the attempts that failed have reached.
};

}  // namespace pullback::detail::integration
