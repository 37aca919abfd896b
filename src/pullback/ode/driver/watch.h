// Looks for the first crossing of a guard that depends on the state, on a step's dense output.
//
// Each margin is sampled at the middle and the end of the step. Where it curves too much for those
// to tell, the step is halved and sampled again, and the next step is kept short enough to follow
// it.
#pragma once

#include <optional>

#include "pullback/ode/driver/guards.h"
#include "pullback/ode/stepping/stepper.h"
#include "pullback/ode/sweeps/path.h"

namespace pullback::detail::integration {

class Watch {
 public:
  struct Finding {
    std::optional<Bracket> crossing;
    // The most that the next step may be, as a multiple of this one.
    double growth = 0;
    // Whether only margins at the level of rounding errors were crossed.
    bool is_noise = false;
  };

  Watch(Group& group, Stepper& stepper, Guards& guards);

  [[nodiscard]] bool is_needed() const { return !watched_.empty(); }
  // For lanes whose `steps` have been attempted and completed.
  void sample(const Node* steps, Mask lanes);
  // If it finds no crossing, the guards' current values become those at the end of the step.
  Finding examine(int lane, const Node& step);

 private:
  struct Search;

  // Returns whether the three samples show that no margin is crossed.
  bool assess(int lane, Finding& finding) const;
  void measure_resolution(int lane, const Node& step);

  Group& group_;
  Stepper& stepper_;
  Guards& guards_;
  const std::vector<Index>& watched_;
  Rows state_;
  Rows middle_;
  Rows end_;
  // How far each margin moves when the state moves by its tolerance, as last measured.
  Rows resolutions_;
};

}  // namespace pullback::detail::integration
