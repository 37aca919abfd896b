// Which method takes each lane's next step. With "auto" a lane goes over to the stiff one once
// stability holds its explicit steps, and back once the stiff steps no longer repay their cost.
#pragma once

#include "pullback/ode/driver/step_control.h"

namespace pullback::detail::integration {

class MethodChoice {
 public:
  MethodChoice(MemberProgress& course, StepControl& control);

  // For the attempt that the stepper holds, before the lane moves on. `horizon` is the time left
  // until something is known to happen.
  void note(int lane, bool is_accepted, double horizon) {
    Record& record = records_[lane];
    if (has(open_, lane) && (is_accepted ? --record.wait <= 0 : !has(stiff, lane))) {
      reconsider(lane, is_accepted, horizon);
    }
  }
  // Whether stability, and not accuracy, seems to have limited that attempt.
  [[nodiscard]] bool is_held_back(int lane) const;

  Mask stiff = 0;

 private:
  struct Record {
    Index wait = 1;  // In steps, until the next look.
    Index held = 0;  // How many steps stability has held, since the last run of free ones.
    Index free = 0;
    // Of the attempts that have just been rejected: the longest, and the last one's
    // rate.
    double longest = 0;
    double rate = 0;
    // What the stiff steps have saved, in explicit ones, and the last one's length.
    double saved = 0;
    double length = 0;
    double patience = 1;  // It doubles each time that they have saved nothing.
  };

  [[nodiscard]] double stiffness(int lane) const;
  void reconsider(int lane, bool is_accepted, double horizon);
  void follow_explicit_step(int lane, double horizon);
  void follow_rejection(int lane, double horizon);
  void follow_stiff_steps(int lane);
  // If that many explicit steps are still to come, or have been taken. Returns whether it has.
  bool change_to_stiff(int lane, double steps);

  MemberProgress& course_;
  StepControl& control_;
  Stepper& stepper_;
  Mask open_;  // The lanes that have a choice.
  Record records_[max_width];
};

}  // namespace pullback::detail::integration
