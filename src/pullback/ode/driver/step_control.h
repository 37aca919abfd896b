// Accepts or rejects each step, and chooses the next.
#pragma once

#include "pullback/ode/driver/member_progress.h"

namespace pullback::detail::integration {

class StepControl {
 public:
  [[nodiscard]] bool heeds_probe(int lane, double length) const {
    return std::abs(length) > shortest_for_probe[lane];
  }

  explicit StepControl(MemberProgress& course);

  // Chooses the first step. A lane whose slope is not finite is left broken.
  void begin(Mask lanes);
  // Returns the lanes whose attempt, which the stepper holds, is accepted. The dense output of
  // `interpolated` lanes will be used.
  Mask judge(Mask lanes, Mask interpolated);

  // Before a step is planned for lanes that have just made a jump.
  void follow_jumps(Mask lanes);

  PerLane next;  // The length to try.
  PerLane longest;
  PerLane shortest;            // That can be told from none. The integrator keeps it up.
  PerLane shortest_for_probe;  // The probe shortens no step that is this short.
  PerLane rejections;          // In a row.
  // The lanes whose last attempt gave numbers that are not finite: in y, or else in the probe.
  Mask broken = 0;
  Mask lost = 0;
  // Those for which no step has given a finite probe, so that a derivative does not exist.
  Mask singular = 0;

 private:
  // The mean squares of the errors over their tolerances.
  struct Norms {
    PerLane state;
    PerLane probe;
    PerLane undefined;  // NaN if some of the probe is, and else zero.
  };

  void begin_lane(int lane);
  void learn_from_openings(Mask lanes, Mask accepted);
  [[nodiscard]] Norms measure(Mask interpolated);
  [[nodiscard]] Norms find_norms(const Rows& errors);
  // The square that decides an attempt just after a jump, or an unfrozen one.
  template <class T>
  T with_caution(LanePack<T> pack, Mask lanes, const T& worst, const T& probe);

  MemberProgress& course_;
  Group& group_;
  Stepper& stepper_;
  Tolerance& tolerance_;
  Rows errors_;

  PerLane cautious_;  // The longest first step.
  PerLane previous_log_error_;
  // Of the last attempt.
  PerLane tried_length_;
  PerLane tried_error_;
  PerLane shares_after_jump_ = PerLane::all(1);
  Mask opening_ = 0;  // The lanes whose next attempt is the first since a jump.
  Mask rough_ = 0;
  Mask started_ = 0;  // The lanes that have taken a step.
};

}  // namespace pullback::detail::integration
