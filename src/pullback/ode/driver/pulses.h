// Keeps a step from passing over a smooth pulse that none of its stages saw.
//
// A stretch is tame if bounds show that no feature of f moves by more than its own scale there. The
// stages of a tame step see all that f does. Any other step is halved into tame stretches, and in
// each of them f is compared with the slope of the dense output.
#pragma once

#include <vector>

#include "pullback/ode/driver/bounder.h"
#include "pullback/ode/driver/member_progress.h"

namespace pullback::detail::integration {

class Pulses {
 public:
  explicit Pulses(MemberProgress& course);

  [[nodiscard]] bool is_needed() const { return !pulses_.features.empty() || pulses_.has_kinks; }
  // For lanes whose steps have been attempted and completed. Returns those that need `examine`.
  Mask survey(Mask lanes);
  // 1 if the step stands, and otherwise the fraction of it to try instead.
  double examine(int lane, const Node& step, bool heeds_probe);
  // For a span of time in which the lane keeps its state.
  [[nodiscard]] bool is_tame_at_rest(int lane, double from, double to);
  // Whether the lane's search has cost as much as `max_steps` steps would.
  [[nodiscard]] bool is_exhausted(int lane) const;

 private:
  [[nodiscard]] bool is_in_box(int lane) const;
  // Widens the lane's box to hold the step with room to spare, if it is still tame then.
  bool widen_box(int lane);
  // By the present bounds.
  [[nodiscard]] bool is_tame(int lane) const;
  [[nodiscard]] bool is_tame_on(int lane, double from, double to);
  [[nodiscard]] bool kinks_are_tame(int lane, double width);
  // What a stretch of the step may err by, in tolerances.
  [[nodiscard]] double defect_in(int lane, const Node& step, double from, double to,
                                 bool heeds_probe);

  // The attempts that were given up for their number of stretches.
  struct Overrun {
    Index stretches = 0;
    // The shorter steps that cover the last one are cut no finer than it was. Both are times.
    double narrowest = 0;
    double uncovered = 0;
  };

  MemberProgress& course_;
  Group& group_;
  Stepper& stepper_;
  const PulseProgram& pulses_;
  Bounder bounder_;
  // For each input of the program, the lowest and highest values and the longest move that are
  // known to be tame. Most steps then cost no interval arithmetic.
  Rows box_;
  Index box_versions_[max_width] = {};  // Of the modes that the box holds for. Zero if it is empty.
  Overrun overruns_[max_width];
  Rows defect_;
  std::vector<int> kinks_;
};

}  // namespace pullback::detail::integration
