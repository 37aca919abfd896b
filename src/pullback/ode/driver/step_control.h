// Accepts or rejects each step, and chooses the next.
//
// The error of y alone says nothing about the gradient: a system at rest is exact at any step size.
// So a solve that is being differentiated carries a probe, a tangent in a fixed direction of its
// inputs, and the probe's error is controlled too.
#pragma once

#include "pullback/ode/driver/course.h"

namespace pullback::detail::integration {

class StepControl {
 public:
  explicit StepControl(Course& course);

  // Chooses the first step. A lane whose slope is not finite is left broken.
  void begin(Mask lanes);
  // Returns the lanes whose attempt, which the stepper holds, is accepted. The dense output of
  // `interpolated` lanes will be used.
  Mask judge(Mask lanes, Mask interpolated);
  // For when steps have been taken. It changes nothing in a lane that has not moved.
  void follow_probe();

  PerLane next;  // The length to try.
  PerLane longest;
  // The lanes whose last attempt gave numbers that are not finite.
  Mask broken = 0;

 private:
  // The mean squares of the errors over their tolerances.
  struct Norms {
    PerLane state;
    PerLane probe;
  };

  void begin_lane(int lane);
  [[nodiscard]] Norms measure(Mask interpolated);
  [[nodiscard]] Norms find_norms();
  void set_probe_floor(int lane);

  Course& course_;
  Group& group_;
  Stepper& stepper_;
  Rows errors_;
  Rows floors_;
  Rows relatives_;
  Rows peaks_;  // The largest that each element of the probe has been. Zero for y.

  PerLane cautious_;    // The longest first step.
  PerLane rejections_;  // In a row.
  PerLane previous_log_error_;
  PerLane least_peak_;   // Of the probe, as a fraction of y.
  Mask started_ = 0;     // The lanes that have taken a step.
  Mask low_floors_ = 0;  // Those whose probe's floor is below atol.
};

}  // namespace pullback::detail::integration
