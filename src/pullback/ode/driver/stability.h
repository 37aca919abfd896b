// Keeps a search for a steady state from ending on one that the solution would leave.
//
// A long stiff step damps a mode that should grow, and no error estimate shows that while the mode
// is below the tolerance. So a member that rests on an unstable state is solved again, with steps
// short enough for all that grows.
#pragma once

#include <cstdint>
#include <vector>

#include "pullback/ode/driver/growth.h"
#include "pullback/ode/driver/step_control.h"

namespace pullback::detail::integration {

class Stability {
 public:
  enum class Verdict : std::uint8_t { stands, repeat, unstable, no_derivative };

  // For lanes whose first steps have been chosen.
  Stability(MemberProgress& course, StepControl& control, Lessons& lessons);

  // For a lane that has just taken a step. Returns false once its rounding errors have grown so far
  // that they decide where it goes.
  bool follow(int lane);
  // For one that is at rest.
  Verdict judge(int lane);

 private:
  void note_moves(int lane);
  // The differential states for which one of the first `rows` rows has moved, and those that they
  // drive. Any other is right however unstable, as the infected are where there are none.
  [[nodiscard]] std::vector<Index> stirred_states(int lane, Index rows);

  MemberProgress& course_;
  Group& group_;
  StepControl& control_;
  Lessons& lessons_;
  Growth growth_;
  Rows last_state_;
  Rows moved_;  // 1 for a row that has changed, unless a jump has since set it to zero.
  // The logarithm of what a mode has grown by while step control could not see it.
  PerLane unseen_growth_;
  PerLane last_times_;
};

}  // namespace pullback::detail::integration
