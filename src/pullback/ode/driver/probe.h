// The error of y alone says nothing about its derivatives: a system at rest is exact at any step
// size. So a solve that is being differentiated carries a probe, a tangent in one direction of all
// its inputs, and the probe's error is controlled too.
//
// An input with a weak effect would be lost beside the others. So from time to time one transposed
// evaluation of f measures the effect of each, and each is weighted to move y by as much in a step.
#pragma once

#include <memory>
#include <optional>

#include "pullback/ode/adjoint/path_replay.h"
#include "pullback/ode/driver/tolerance.h"

namespace pullback::detail::integration {

// Adds to the call's terms a tangent of its `sources` for each of `order` differentiations, and
// returns that derivative. Each element changes in proportion to itself, by a fixed pseudo-random
// factor, so that a member's probe depends on its own inputs alone.
Derivative add_probe(Call& call, int order, const Flags& sources);

// The same call, prepared to transpose f in the `sources`. None if there is nothing to weigh, or f
// has a forward rule alone.
std::optional<Call> call_for_effects(const Call& call, const Flags& sources);

class Probe {
 public:
  // `effects` may be null.
  Probe(PathReplay& walk, Tolerance& tolerance, const Call* effects);
  ~Probe();

  // For lanes whose attempts have passed. Returns those in which an input has gained weight, which
  // voids the attempt.
  Mask weigh_steps(const Node* steps, Mask lanes);
  // The same at another point of the lane's step.
  bool weigh_at(int lane, double t, const double* y);
  // For a jump that is about to be made.
  void weigh_jump(int lane, const Node& node, const Jump& jump);
  // For lanes that have moved on, of which some have `jumped` since.
  void follow(Mask lanes, Mask jumped, const PerLane& t);

 private:
  struct Effects;

  void clear_lost(int lane);
  Mask weigh(Mask lanes, const PerLane& t, const double* y);
  // Whether the step is one of the first few, far shorter than any that an output waits for.
  [[nodiscard]] bool is_opening(int lane, const Node& step) const;
  // Gets ready to transpose at y, on the cotangent of a relative change in each state.
  void load(Mask lanes, const double* y);
  // From the cotangents of the parameters. Returns whether a weight has risen.
  bool update_weights(int lane);
  // Brings the probe in line with the weights, at the lane's state.
  void apply_weights(int lane, double t);
  // `before` is the slope under the old weights, and `factor` that by which the probe has shrunk.
  void settle(int lane, double t, const Rows& before, double factor);

  Group& group_;
  Stepper& stepper_;
  Tolerance& tolerance_;
  std::unique_ptr<Effects> effects_;
  Index steps_[max_width] = {};
  Index due_[max_width] = {};  // The count of steps at which the next look is.
  PerLane lengths_;            // Of the steps at the last looks.
  Index least_wait_ = 0;
  PerLane strongest_;
  // The lanes whose weights are yet to be applied, and those in which one has fallen.
  Mask changed_ = 0;
  Mask lowered_ = 0;
  Index jumps_[max_width] = {};
};

}  // namespace pullback::detail::integration
