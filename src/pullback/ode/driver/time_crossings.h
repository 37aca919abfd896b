// Finds ahead the next crossing of a guard in time alone. It halves the span until interval
// arithmetic shows each margin to be positive or monotonic, so it cannot miss a narrow pulse.
#pragma once

#include <optional>

#include "pullback/ode/driver/bounder.h"
#include "pullback/ode/driver/guards.h"

namespace pullback::detail::integration {

class TimeCrossings {
 public:
  TimeCrossings(Group& group, Guards& guards);

  // The first crossing after `from` and up to `to`, under the lane's present modes. `y` is any
  // state.
  std::optional<Bracket> next(int lane, double from, double to, const double* y);

 private:
  std::optional<Bracket> search(int lane, double from, double to, const double* y);
  // A guard that might cross more than once between the samples, or -1.
  Index doubtful_guard(int lane, const Sample& start, Sample& end);

  Group& group_;
  Guards& guards_;
  const std::vector<Index>& timed_;
  const BoundedProgram& program_;
  Bounder bounder_;
};

}  // namespace pullback::detail::integration
