// An algebraic state inherits the rounding errors of the terms in its constraints, and no shorter
// step makes them smaller. If it rests at zero they are all that it has, so they are its floor.
#pragma once

#include "pullback/ode/stepping/stepper.h"

namespace pullback::detail::integration {

class ConstraintNoise {
 public:
  // `epsilon` is that of f's arithmetic.
  ConstraintNoise(Group& group, Stepper& stepper, double epsilon);

  // Sets `floors` for the attempt that the stepper holds. `largest` is of each lane's states.
  void estimate(Mask lanes, const PerLane& largest);
  // One estimate may happen to be low, so that of an accepted attempt counts for a few more.
  void accept(int lane);
  // For a probe that has been rescaled.
  void forget_probe(int lane);
  // The error that a step may make within a row's floor.
  [[nodiscard]] double most_error(Index row, int lane) const { return 3 * floors.at(row, lane); }

  Rows floors;

 private:
  [[nodiscard]] double slope(Index entry, int lane) const;
  // Of a row over the attempt.
  [[nodiscard]] double size_of(Index row, int lane) const;
  // A number of either sign that changes from one estimate to the next.
  [[nodiscard]] double draw(Index i, int lane) const;
  // These raise the floors of the block of rows from `first`.
  void raise_to_change(Index first, Mask lanes);
  void add_inconsistency(Index first, Mask lanes);
  void add_terms(Index first, Mask lanes);
  void add_elimination(Index first, Mask lanes, const PerLane& largest);
  void shake(Index first, Mask lanes);
  void raise(Index row, int lane, double noise) const;

  Group& group_;
  Stepper& stepper_;
  const double epsilon_;
  Index estimates_[max_width] = {};
  Rows accepted_;
  Rows entries_;  // Of the Jacobian.
  Rows shaken_;   // The state, with noise in the blocks whose floors are known.
  Rows residuals_;
  Rows change_;
  Rows known_;
};

}  // namespace pullback::detail::integration
