// Tells when a state, and its derivatives, have stopped changing.
//
// A small change over a long time would not show that, since a slower process may be under way. So
// each slope must be no more than the rounding errors of its own terms, which has no unit.
#pragma once

#include <vector>

#include "pullback/ode/driver/member_progress.h"

namespace pullback::detail::integration {

class Rest {
 public:
  explicit Rest(MemberProgress& course) : course_(course), group_(course.group) {}

  // For a lane that has just taken a step, and that nothing is scheduled for.
  bool is_reached(int lane);
  // The row that was furthest from rest at the last look, or -1.
  [[nodiscard]] Index restless_row(int lane) const { return stills_[lane].restless; }

 private:
  // A state that the lane has stayed within its tolerance of, and since when.
  struct Still {
    std::vector<double> state;
    double since = 0;
    Index restless = -1;
  };

  [[nodiscard]] double size(Index row, int lane) const;
  bool has_stayed(int lane);
  // For each row, the slope that counts as none.
  [[nodiscard]] std::vector<double> negligible_slopes(int lane);
  bool has_no_slope(int lane, double t, const std::vector<double>& negligible);

  MemberProgress& course_;
  Group& group_;
  Still stills_[max_width];
};

}  // namespace pullback::detail::integration
