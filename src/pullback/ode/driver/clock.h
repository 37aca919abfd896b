// Finds ahead the next crossing of a guard in time alone. It halves the span until interval
// arithmetic shows each margin to be positive or monotonic, so it cannot miss a narrow pulse.
#pragma once

#include <optional>
#include <vector>

#include "pullback/ode/driver/guards.h"

namespace pullback::detail::integration {

class Clock {
 public:
  Clock(Group& group, Guards& guards);

  // The first crossing after `from` and up to `to`, under the lane's present modes. `y` is any
  // state.
  std::optional<Bracket> next(int lane, double from, double to, const double* y);

 private:
  enum class Verdict : std::uint8_t { clear, monotonic, unknown };

  void evaluate_steady_steps(int lane, const double* y);
  void evaluate(int step);
  Verdict examine(int lane, double from, double to);

  Group& group_;
  Guards& guards_;
  const ClockProgram& program_;
  std::vector<Enclosure> values_;
  Index doubtful_guard_ = 0;
};

}  // namespace pullback::detail::integration
