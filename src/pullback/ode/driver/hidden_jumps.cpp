// The step is halved toward the larger change in f. That of a continuous f dwindles.
#include "pullback/ode/driver/hidden_jumps.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace pullback::detail::integration {
namespace {

constexpr int most_halvings = 40;
// With fewer before the arguments of f run out of digits, the change may be their rounding.
constexpr int fewest_halvings = 8;
constexpr double roundings = 64;

struct Point {
  double fraction = 0;
  Rows y;
  Rows slope;
};

}  // namespace

bool has_hidden_jump(Course& course, int lane, const Node& step) {
  Group& group = course.group;
  const auto at = [&](double fraction) {
    Point point{fraction, group.new_state(), group.new_state()};
    course.walk.stepper->interpolate(PerLane::all(fraction), point.y.data(), group.size);
    group.run(FormKind::slope,
              {PerLane::all(step.time_at(fraction)).values, group.modes.data(), point.y.data(),
               point.slope.data()},
              only(lane));
    return point;
  };
  Point before = at(0);
  Point after = at(step.cut);
  const auto change = [lane](const Point& a, const Point& b, Index i) {
    return std::abs(b.slope.at(i, lane) - a.slope.at(i, lane));
  };
  Index row = -1;
  double largest = 0.01 * course.lanes[lane].rtol / std::abs(step.length);
  for (Index i = 0; i < group.size; ++i) {
    if (const double own = change(before, after, i) / course.tolerance.size(i, lane);
        own > largest) {
      row = i;
      largest = own;
    }
  }
  const double epsilon = std::numeric_limits<double>::epsilon();
  const bool times_differ = std::abs(step.length) > roundings * epsilon * std::abs(step.end);
  if (row < 0 || !(times_differ || group.system.problem.is_autonomous)) {
    return false;
  }
  const double resolution =
      roundings *
      (group.call.model.dtype == DType::float32 ? std::numeric_limits<float>::epsilon() : epsilon);
  const auto are_apart = [&] {
    bool apart = !group.system.problem.is_autonomous &&
                 step.time_at(before.fraction) != step.time_at(after.fraction);
    for (Index i = 0; i < group.size && !apart; ++i) {
      apart = std::abs(after.y.at(i, lane) - before.y.at(i, lane)) >
              resolution * std::abs(before.y.at(i, lane));
    }
    return apart;
  };
  const double whole = change(before, after, row);
  int halvings = 0;
  for (; halvings < most_halvings && are_apart(); ++halvings) {
    Point middle = at(0.5 * (before.fraction + after.fraction));
    (change(before, middle, row) > change(middle, after, row) ? after : before) = std::move(middle);
    if (!(change(before, after, row) > 0.6 * whole)) {
      return false;
    }
  }
  return halvings >= fewest_halvings;
}

}  // namespace pullback::detail::integration
