// The margins of a group's guards. That of an event is its condition, times the side it is on.
#pragma once

#include <vector>

#include "pullback/ode/driver/bracket.h"
#include "pullback/ode/stepping/group.h"
#include "pullback/ode/switches/interval.h"

namespace pullback::detail::integration {

// Whether bounds on a margin over a span, and its values at the two ends, show that it is
// monotonic there or dips no further than `noise` below zero.
template <class T>
auto crosses_at_most_once(const Enclosures<T>& margin, const T& start, const T& end,
                          const T& noise) {
  const auto& [value, slope] = margin;
  // Where the steepest fall from the start meets the steepest rise to the end.
  const T deepest = start + slope.low * ((start - end + slope.high) / (slope.high - slope.low));
  const T level = -noise - strictness;
  return (value.low >= level) | (slope.low >= 0) | (slope.high <= 0) | (deepest >= level) |
         (is_nan(value.low) & is_nan(value.high));
}

class Guards {
 public:
  explicit Guards(Group& group);

  [[nodiscard]] Rows new_values() const { return {current.count(), group_.width}; }
  void evaluate(const PerLane& t, const double* y, const Rows& values, Mask lanes);
  // The result lasts until the next call.
  const Rows& evaluate(int lane, double t, const double* y);
  // Sets `current`.
  void refresh(int lane, double t, const double* y);
  // How fast each value changes along the solution, whose slope is f and the `correction`, if any.
  const Rows& rates(int lane, double t, const double* y,
                    const std::vector<double>& correction = {});

  // A margin that turns NaN has been crossed, since a comparison with NaN is false. From this call
  // on, one that is NaN already has not, until it turns negative.
  void accept_undefined(Mask lanes);

  template <class T>
  [[nodiscard]] T margin(const Rows& values, Index guard, LanePack<T> pack) const {
    const T side = pack.load(sides.row(guard));
    const T margin = side * pack.load(values.row(guard)) + pack.load(slacks.row(guard));
    return side == 0 ? T{} : is_nan(margin) ? pack.load(undefined_.row(guard)) : margin;
  }
  [[nodiscard]] double margin(const Rows& values, Index guard, int lane) const {
    return margin(values, guard, LanePack<double>{lane});
  }
  // From bounds on the guard's value.
  template <class T>
  [[nodiscard]] Enclosures<T> margin(const Enclosures<T>& bounds, Index guard,
                                     LanePack<T> pack) const {
    const T side = pack.load(sides.row(guard));
    const T slack = pack.load(slacks.row(guard));
    return {side * bounds.value + Bounds<T>{slack, slack}, side * bounds.slope};
  }
  [[nodiscard]] bool is_crossed(Index guard, int lane) const {
    return !(margin(current, guard, lane) >= 0);
  }
  void read(const Rows& values, const std::vector<Index>& guards, int lane, Sample& sample) const;

  // Raises the error for a guard that `most_spans` could not decide.
  [[noreturn]] void give_up(Index guard, double t) const;

  // The values at each lane's present time and state.
  Rows current;
  // 1 for a switch. For an event 1 or -1, or 0 while its condition has not left zero.
  Rows sides;
  // Lets a guard that starts a rounding error past zero count as not crossed.
  Rows slacks;

 private:
  Group& group_;
  Rows undefined_;  // What a margin of NaN counts as: infinity, or NaN.
  Rows values_;
  Rows rates_;
  Rows correction_;
};

}  // namespace pullback::detail::integration
