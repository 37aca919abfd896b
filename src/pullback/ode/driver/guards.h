// The margins of a group's guards. That of an event is its condition, times the side it is on.
#pragma once

#include <vector>

#include "pullback/ode/driver/bracket.h"
#include "pullback/ode/stepping/group.h"

namespace pullback::detail::integration {

class Guards {
 public:
  explicit Guards(Group& group);

  [[nodiscard]] Rows new_values() const { return {current.count(), group_.width}; }
  void evaluate(const PerLane& t, const double* y, const Rows& values, Mask lanes);
  // The result lasts until the next call.
  const Rows& evaluate(int lane, double t, const double* y);
  // Sets `current`.
  void refresh(int lane, double t, const double* y);
  // How fast each value changes along the solution.
  const Rows& rates(int lane, double t, const double* y);

  [[nodiscard]] double margin(const Rows& values, Index guard, int lane) const {
    return sides.at(guard, lane) * values.at(guard, lane) + slacks.at(guard, lane);
  }
  [[nodiscard]] bool is_crossed(Index guard, int lane) const {
    return margin(current, guard, lane) < 0;
  }
  void read(const Rows& values, const std::vector<Index>& guards, int lane, Sample& sample) const;

  // The values at each lane's present time and state.
  Rows current;
  // 1 for a switch. For an event 1 or -1, or 0 while its condition has not left zero.
  Rows sides;
  // Lets a guard that starts a rounding error past zero count as not crossed.
  Rows slacks;

 private:
  Group& group_;
  Rows values_;
  Rows rates_;
};

}  // namespace pullback::detail::integration
