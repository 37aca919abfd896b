// A step and its reverse pass are staged as one graph, and then cut in two. A first scan runs the
// steps and stacks the values on the cut, and a second runs back over those. Both are ordinary
// scans, so every order works, and memory follows the steps taken.
#pragma once

#include <cstddef>

#include "pullback/control/loop/loop.h"

namespace pullback::detail {

// What the reverse pass of a loop needs of each step.
struct Residuals {
  [[nodiscard]] Arrays inputs(const Array& number, const Arrays& carry, const Arrays& rows) const;

  // It takes what a step does. It gives the `count` values to stack, and then those of its checks.
  Staged staged;
  std::size_t count = 0;
};

// The carry is the loop's and then cotangents, and so are the rows.
class JointStep {
 public:
  JointStep(const Loop& loop, StagedStep staged);

  [[nodiscard]] Residuals residuals() const;
  // Those, for every step.
  [[nodiscard]] Arrays run_forward(const Trip& trip) const;
  [[nodiscard]] LoopValues run_backward(Trip trip, const Arrays& carry_bars, const Arrays& y_bars,
                                        const Arrays& stacks) const;

 private:
  // The values that may lie on the cut. What does not depend on the carry is computed again from
  // the rows, and so is whatever cannot be stacked.
  [[nodiscard]] Flags keepable_values(const Flags& late) const;
  // The parts of arrays that the reverse pass has whole anyway, or cheaply from what it `needs`.
  [[nodiscard]] Flags parts_at_hand(const Flags& needs) const;
  [[nodiscard]] Graph half_of(const ValueIds& carry, const ValueIds& rows,
                              const ValueIds& outputs) const;
  [[nodiscard]] LoopValues scan(const Graph& half, LoopLayout layout, const Trip& trip,
                                const Arrays& init, const Arrays& xs) const;

  const Loop& loop_;
  StagedStep staged_;
  const Graph& graph_;
  std::size_t carries_;
  ValueIds carry_;
  ValueIds carry_bars_;
  ValueIds rows_;
  ValueIds captures_;
  ValueIds early_effects_;
  ValueIds late_effects_;
  ValueIds cut_;
};

}  // namespace pullback::detail
