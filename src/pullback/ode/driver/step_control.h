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
  struct Pace {
    double step = 0;  // The length to try next.
    double longest = 0;
    double cautious = 0;  // The longest first step.
    // Whether the last attempt gave numbers that are not finite.
    bool is_broken = false;
    int rejections = 0;  // In a row.
    float previous_log_error = -13;
    double probe_floor = 0;  // As a fraction of atol.
    double least_peak = 0;   // Of the probe, as a fraction of y.
  };

  explicit StepControl(Course& course);

  // Chooses the first step. A lane whose slope is not finite is left broken.
  void begin(Mask lanes);
  // For the attempt that the stepper holds. The dense output of `interpolated` lanes will be used.
  void measure(Mask lanes, Mask interpolated);
  // Whether the lane's attempt, a step of `length`, is accepted.
  bool judge(int lane, double length);
  // For a lane that has taken its step.
  void follow_probe(int lane);

  Pace paces[max_width];

 private:
  // The mean squares of the errors over their tolerances.
  struct Norms {
    double state = 0;
    double probe = 0;
  };

  void set_probe_floor(int lane, double fraction);
  void find_norms(Mask lanes, Norms* norms);

  Course& course_;
  Group& group_;
  Stepper& stepper_;
  Rows errors_;
  Rows floors_;
  Rows relatives_;
  Rows peaks_;  // The largest that each element of the probe has been. Zero for y.
  Norms norms_[max_width];
};

}  // namespace pullback::detail::integration
