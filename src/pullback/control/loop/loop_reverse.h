// Reverse mode through a loop.
#pragma once

#include "pullback/control/loop/joint_step.h"
#include "pullback/control/loop/loop_cotangents.h"

namespace pullback::detail {

class LoopReversal {
 public:
  // It stages the reverse of a step, and runs nothing.
  LoopReversal(const Loop& loop, const Arrays& cotangents, const Flags& wanted);

  [[nodiscard]] const JointStep& joint() const { return joint_; }
  // From the stacks of the joint step's residuals, to a cotangent for each operand.
  [[nodiscard]] Cotangents pull_back(const Trip& trip, const Arrays& stacks) const;

 private:
  LoopValues both_passes(const Array& number, const Arrays& carry, const Arrays& rows);

  const Loop& loop_;
  Flags active_;
  Flags carried_;
  LoopValues bars_;
  // Those of the sums ride in the carry unchanged, so that what depends on them is after the cut.
  Arrays carry_bars_;
  Arrays y_bars_;
  LoopCotangents outlets_;
  JointStep joint_;
};

}  // namespace pullback::detail
