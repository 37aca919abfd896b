// Tells when a state, and its derivatives, have stopped changing.
//
// A small change over a long time would not show that, since a slower process may be under way. So
// each slope must be no more than the rounding errors of its own terms, which has no unit.
#pragma once

#include <optional>
#include <vector>

#include "pullback/ode/driver/future.h"
#include "pullback/ode/driver/stability.h"

namespace pullback::detail::integration {

class Rest {
 public:
  explicit Rest(MemberProgress& course) : course_(course), group_(course.group) {}

  // For a solve that seeks rest, once its first steps have been chosen.
  void begin(StepControl& control, Lessons& lessons);
  // For a lane that has just taken a step. Ends it if it is at rest, and nothing more is to come.
  void follow(int lane, bool has_appointment);

 private:
  // A state that the lane has stayed within its tolerance of, and since when.
  struct Still {
    std::vector<double> state;
    double since = 0;
    Index restless = -1;  // The row that was furthest from rest at the last look.
    int undecided_looks = 0;
    double next_look = 0;  // At the future, as a time since the start.
  };

  [[nodiscard]] double size(Index row, int lane) const;
  bool has_stayed(int lane);
  // For each row, the slope that counts as none.
  [[nodiscard]] std::vector<double> negligible_slopes(int lane);
  bool has_slope(int lane, double t, const std::vector<double>& negligible);
  bool is_reached(int lane);
  // For a lane that is at rest.
  void conclude(int lane);
  void fail(int lane, Unrest unrest, Index culprit);

  MemberProgress& course_;
  Group& group_;
  Still stills_[max_width];
  // These two are made only for a solve that seeks rest.
  std::optional<Future> future_;
  std::optional<Stability> stability_;
};

}  // namespace pullback::detail::integration
