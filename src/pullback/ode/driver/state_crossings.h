// Looks for the first crossing of a guard that depends on the state, on a step's dense output.
//
// Each margin is bounded over the whole step. Where the bounds leave room for a crossing that the
// ends do not show, the step is halved until they do not.
#pragma once

#include <optional>

#include "pullback/ode/driver/bounder.h"
#include "pullback/ode/driver/member_progress.h"

namespace pullback::detail::integration {

class StateCrossings {
 public:
  struct Finding {
    std::optional<Bracket> crossing;  // In fractions of the step.
    // Whether only margins at the level of rounding errors were crossed.
    bool is_noise = false;
    bool is_undefined = false;  // Whether a margin is NaN past the crossing.
  };

  explicit StateCrossings(MemberProgress& course);

  [[nodiscard]] bool is_needed() const { return !watched_.empty(); }
  // For lanes whose `steps` have been attempted and completed. Returns those that need `examine`:
  // the others cross nothing.
  Mask survey(const Node* steps, Mask lanes);
  Finding examine(int lane, const Node& step);
  // Whether the step crosses only by its own error, as a decay below its tolerance passes zero.
  bool crosses_by_error(int lane, const Node& step, double fraction);
  // Whether an event whose condition had not left zero has done so by the end of the step.
  [[nodiscard]] bool wakes_event(int lane) const;
  // For lanes that have taken their whole step: the guards' current values become those at its end.
  void advance(Mask lanes);

  // Whether some guards cannot be bounded, and are sampled.
  [[nodiscard]] bool has_unbounded() const { return program_.results.size() < watched_.size(); }

 private:
  struct Search;

  // Estimates bounds on the guards that have none, between two fractions of each step.
  void sample_unbounded(const Node* steps, Mask lanes, double from, double to);
  template <class T>
  [[nodiscard]] Enclosures<T> bounds_on(std::size_t i, LanePack<T> pack, const T& start,
                                        const T& end) const;
  void measure_resolution(int lane, const Node& step);

  static constexpr int inner_samples = 3;

  MemberProgress& course_;
  Group& group_;
  Stepper& stepper_;
  Guards& guards_;
  const std::vector<Index>& watched_;
  const BoundedProgram& program_;
  Bounder bounder_;
  Rows state_;
  Rows end_;
  Rows inner_[inner_samples];
  // How far each margin moves when the state moves by its tolerance, as last measured.
  Rows resolutions_;
};

}  // namespace pullback::detail::integration
