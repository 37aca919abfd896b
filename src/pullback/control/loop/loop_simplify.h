// Loops that do less: without what nothing reads, and two as one.
#pragma once

#include "pullback/control/loop/loop.h"

namespace pullback::detail {

// What a loop has to keep if only some of its results are read.
class LoopNeeds {
 public:
  // `needed` has a flag for each of the carry, `ys` and `sums`, and may go on.
  LoopNeeds(const Graph& step, const LoopLayout& layout, const Flags& needed);

  // A flag for each operand, and one for each output of a step.
  [[nodiscard]] const Flags& operands() const { return operands_; }
  [[nodiscard]] const Flags& results() const { return results_; }

 private:
  Flags operands_;
  Flags results_;
};

using LoopMaker = FunctionRef<LoopValues(const Arrays& init, const Arrays& xs, StagedStep step)>;

// `LoopValues::flat`, undefined where it is not needed. Empty if everything is.
Arrays prune_loop(const Loop& loop, const LoopNeeds& needs, LoopMaker make);

bool has_equal_captures(const Loop& loop);

// The results of two scans over the same steps, from one that does their equal work once. Empty
// unless one of them carries all that the other does.
Arrays join_steps(const Loop& first, const Loop& second, LoopMaker make);

}  // namespace pullback::detail
