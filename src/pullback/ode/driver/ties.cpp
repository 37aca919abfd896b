#include "pullback/ode/driver/ties.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pullback/core/function_ref.h"
#include "pullback/ode/stepping/rounding.h"

namespace pullback::detail::integration {
namespace {

// Rounding makes a tie last. It is looked for over this many roundings, within this part of the
// span.
constexpr double longest_tie = 4096;
constexpr double most_of_span = 1e-6;
constexpr double fewest_points = 4;
// The end of a tie changes f by this many times more than as long a way after it does.
constexpr double contrast = 64;

// A state may be far larger than its change so far.
constexpr double size_over_change = 1e3;
// Of the span, for a crossing at t = 0, where doubles lie ever closer together.
constexpr double resolution = 0x1p-100;

// A way from one side of a crossing, and away from it.
struct Ray {
  // Sets y to the state at a distance, and returns the time.
  FunctionRef<double(double, const Rows&)> point;
  double least = 0;  // The shortest distance that is another point.
  double scale = 0;  // The distance over which t or y changes by about its own size.
  double span = 0;
};

bool is_equality(const GuardGroup& group) { return group.crossing == Crossing::instant; }

// With `decides_equalities`, those that have modes are decided at each point.
double end_of_tie(Group& group, int lane, const Ray& ray, bool decides_equalities) {
  const Rows y = group.new_state();
  const auto slope_at = [&](double distance) {
    const PerLane t = PerLane::all(ray.point(distance, y));
    const Rows& modes = decides_equalities ? group.decide(t, y.data(), only(lane)) : group.modes;
    Rows slope = group.new_state();
    group.run(FormKind::slope, {t.values, modes.data(), y.data(), slope.data()}, only(lane));
    return slope;
  };
  const double epsilon = epsilon_of(group);
  const double reach =
      std::max(std::min(longest_tie * epsilon * ray.scale, most_of_span * ray.span),
               fewest_points * ray.least);
  const Rows here = slope_at(0);
  const Rows beyond = slope_at(reach);
  const Rows further = slope_at(2 * reach);
  double end = 0;
  for (Index row = 0; row < here.count(); ++row) {
    const double side = beyond.at(row, lane);
    const double change = std::abs(further.at(row, lane) - side) + epsilon * std::abs(side);
    const double gap = std::abs(here.at(row, lane) - side);
    // The slope of a derivative may be infinite at a tie alone, as that of sqrt(abs(x)) is.
    const bool is_singular = !std::isfinite(gap) && std::isfinite(change);
    if (!is_singular && !(row < group.size && gap > contrast * change)) {
      continue;
    }
    const auto is_tied = [&](double distance) {
      const double rest = std::abs(slope_at(distance).at(row, lane) - side);
      return is_singular ? !std::isfinite(rest) : rest > gap / 2;
    };
    end = std::max(end, ray.least);
    while (end < reach && is_tied(end)) {
      end *= 2;
    }
  }
  return end;
}

// Under both the lane's modes and those that are right at the start of the ray.
double end_of_far_tie(Group& group, int lane, const Ray& ray) {
  const std::vector<GuardGroup>& groups = group.system.problem.groups;
  const double under_old_modes = end_of_tie(group, lane, ray, false);
  const Rows y = group.new_state();
  const Rows old_modes(group.modes.count(), group.width);
  old_modes.copy_from(group.modes.data());
  const double t = ray.point(0, y);
  group.modes.copy_from(group.decide(PerLane::all(t), y.data(), only(lane)).data(), lane);
  const bool has_equality = std::ranges::any_of(groups, is_equality);
  for (Index guard = 0; has_equality && guard < group.system.problem.switch_guard_count; ++guard) {
    group.held.at(guard, lane) = is_equality(group.system.problem.group_of(guard)) ? 0 : 1;
  }
  const double under_new_modes = end_of_tie(group, lane, ray, has_equality);
  group.held.fill(lane, 0);
  group.modes.copy_from(old_modes.data(), lane);
  return std::max(under_old_modes, under_new_modes);
}

// `side` is -1 before the crossing, and 1 after it.
double clear_of_tie(Group& group, int lane, const Ray& ray, double side) {
  if (group.system.derivative.order == 0) {
    return 0;
  }
  return side > 0 ? end_of_far_tie(group, lane, ray) : -end_of_tie(group, lane, ray, false);
}

double untied_time(MemberProgress& course, int lane, double t, double side) {
  const Progress& progress = course.lanes[lane];
  const auto point = [&](double distance, const Rows& y) {
    y.copy_from(course.state());
    return t + side * progress.direction * distance;
  };
  const double span = std::abs((std::isfinite(progress.last) ? progress.last : t) - progress.first);
  const double spacing =
      std::nextafter(std::abs(t), std::numeric_limits<double>::infinity()) - std::abs(t);
  const Ray ray{point, std::max(spacing, resolution * span), std::max(std::abs(t), span), span};
  return t + progress.direction * clear_of_tie(course.group, lane, ray, side);
}

double untied_fraction(MemberProgress& course, int lane, const Node& step, double fraction,
                       double side) {
  const auto point = [&](double distance, const Rows& y) {
    course.walk.stepper->scheme().interpolate(PerLane::all(fraction + side * distance), y.data());
    return step.time_at(fraction + side * distance);
  };
  const double steps = std::max(course.elapsed(lane) / std::abs(step.length), 1.0);
  const Ray ray{point, std::numeric_limits<double>::epsilon(), size_over_change * steps, 1};
  return fraction + clear_of_tie(course.group, lane, ray, side);
}

}  // namespace

double before_tie(MemberProgress& course, int lane, double inside, double earliest) {
  const double t = untied_time(course, lane, inside, -1);
  return t != inside && course.lanes[lane].is_before(t, earliest) ? earliest : t;
}

double after_tie(MemberProgress& course, int lane, double outside) {
  const Progress& progress = course.lanes[lane];
  const double t = untied_time(course, lane, outside, 1);
  return progress.is_before(progress.last, t) ? progress.last : t;
}

double before_tie(MemberProgress& course, int lane, const Node& step, double inside) {
  return untied_fraction(course, lane, step, inside, -1);
}

double after_tie(MemberProgress& course, int lane, const Node& step, double outside) {
  return untied_fraction(course, lane, step, outside, 1);
}

}  // namespace pullback::detail::integration
