// A stretch of the step is cut into parts. The changes of a smooth f over them lie on a cubic, and
// a jump stands out from that. The part that stands out most is cut again, and unless it holds a
// jump, what stands out dwindles.
#include "pullback/ode/driver/hidden_jumps.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "pullback/ode/stepping/rounding.h"

namespace pullback::detail::integration {
namespace {

constexpr int parts = 8;
constexpr int most_cuts = 13;
// With fewer before the arguments of f run out of digits, the change may be their rounding.
constexpr int fewest_cuts = 4;
constexpr double roundings = 64;
// In tolerances over the step. A jump that is small beside the change of f may be its noise.
constexpr double least_jump = 0.01;
constexpr double least_jump_beside_change = 3;
// Between the distances at which f is tried beside a switch.
constexpr double distance_ratio = 16;

using Changes = std::array<double, parts>;

// Gram's orthogonal polynomials on eight points.
constexpr Changes polynomials[] = {{1, 1, 1, 1, 1, 1, 1, 1},
                                   {-7, -5, -3, -1, 1, 3, 5, 7},
                                   {7, 1, -3, -5, -5, -3, 1, 7},
                                   {-7, 5, 7, 3, -3, -7, -5, 7}};

struct Outlier {
  int part = 0;
  double size = 0;
};

// By least squares, for a cubic and one outlier.
Outlier outlier_of(Changes changes) {
  Changes leverages{};
  for (const Changes& polynomial : polynomials) {
    const double square =
        std::inner_product(polynomial.begin(), polynomial.end(), polynomial.begin(), 0.0);
    const double product =
        std::inner_product(polynomial.begin(), polynomial.end(), changes.begin(), 0.0);
    for (int k = 0; k < parts; ++k) {
      changes[k] -= product / square * polynomial[k];
      leverages[k] += polynomial[k] * polynomial[k] / square;
    }
  }
  Outlier outlier;
  double best = 0;
  for (int k = 0; k < parts; ++k) {
    if (const double score = std::abs(changes[k]) / std::sqrt(1 - leverages[k]); score > best) {
      best = score;
      outlier = {k, std::abs(changes[k]) / (1 - leverages[k])};
    }
  }
  return outlier;
}

// A sample exactly on a jump splits it between two parts, which misleads the fit.
Outlier half_of_jump(const Changes& changes) {
  Changes sorted = changes;
  std::ranges::sort(sorted);
  const auto excess = [median = sorted[parts / 2]](double x) { return std::abs(x - median); };
  const auto* largest = std::ranges::max_element(changes, {}, excess);
  return {static_cast<int>(largest - changes.begin()), excess(*largest)};
}

// The highest derivative of f is only integrated, and may jump. Those of lower orders may not.
Index rows_to_watch(const Group& group) { return group.system.rows - group.size; }

// The slope of a row that would move it by its tolerance in this time.
double unit_slope(const MemberProgress& course, int lane, Index row, double duration) {
  const double own = course.lanes[lane].rtol * course.tolerance.row_size(row, lane);
  return (own + course.tolerance.constraint_floor(row, lane) / least_jump) / duration;
}

class Samples {
 public:
  Samples(MemberProgress& course, int lane, const Node& step)
      : group_(course.group), stepper_(*course.walk.stepper), lane_(lane), step_(step) {
    for (Point& point : points_) {
      point = {0, group_.new_state(), group_.new_state()};
    }
    sample(0, step.cut);
  }

  void narrow_to(int part) { sample(points_[part].fraction, points_[part + 1].fraction); }

  [[nodiscard]] Changes changes(Index i) const {
    Changes changes;
    for (int k = 0; k < parts; ++k) {
      changes[k] = points_[k + 1].slope.at(i, lane_) - points_[k].slope.at(i, lane_);
    }
    return changes;
  }

  [[nodiscard]] Rows roundings_in_middle() const {
    const Point& middle = points_[parts / 2];
    Rows found = slope_roundings(group_, lane_, step_.time_at(middle.fraction), middle.y.data(),
                                 1 / std::sqrt(epsilon_of(group_)));
    if (group_.call.model.has_constraints()) {
      turn_residuals_into_slopes(found);
    }
    return found;
  }

  // Whether the arguments of f have digits enough to cut this part.
  [[nodiscard]] bool can_cut(int part) const {
    const Point& before = points_[part];
    const Point& after = points_[part + 1];
    const double resolution = roundings * epsilon_of(group_);
    bool apart = !group_.system.problem.is_autonomous &&
                 step_.time_at(before.fraction) != step_.time_at(after.fraction);
    for (Index i = 0; i < group_.size && !apart; ++i) {
      apart = std::abs(after.y.at(i, lane_) - before.y.at(i, lane_)) >
              resolution * std::abs(before.y.at(i, lane_));
    }
    return apart;
  }

 private:
  struct Point {
    double fraction = 0;
    Rows y;
    Rows slope;
  };

  void sample(double from, double to) {
    for (int k = 0; Point& point : points_) {
      point.fraction = std::lerp(from, to, static_cast<double>(k++) / parts);
      stepper_.scheme().interpolate(PerLane::all(point.fraction), point.y.data(),
                                    rows_to_watch(group_));
      group_.run(FormKind::slope,
                 {PerLane::all(step_.time_at(point.fraction)).values, group_.modes.data(),
                  point.y.data(), point.slope.data()},
                 only(lane_));
      if (group_.call.model.has_constraints()) {
        turn_residuals_into_slopes(point.slope);
      }
    }
  }

  // A constraint's units are arbitrary. Those of the move that would meet it are the state's.
  void turn_residuals_into_slopes(const Rows& slope) const {
    const Rows move(group_.size, group_.width);
    for (Index first = 0; first < rows_to_watch(group_); first += group_.size) {
      stepper_.scheme().meet_constraints(slope.row(first), move.data());
      for (const Index i : group_.call.model.algebraic) {
        slope.at(first + i, lane_) = move.at(i, lane_) / step_.length;
      }
    }
  }

  Group& group_;
  Stepper& stepper_;
  int lane_;
  const Node& step_;
  Point points_[parts + 1];
};

// The part of a derivative that may lie where no step resolves it. A square root can meet the
// least.
double allowed_loss(const Progress& progress) { return std::max(30 * progress.rtol, 3e-6); }

double span_of(const Progress& progress) {
  return std::abs((std::isfinite(progress.last) ? progress.last : progress.t) - progress.first);
}

// f along the solution, `delay` from the lane's time and then ever further, while that is near.
std::vector<Rows> slopes_beside(MemberProgress& course, int lane, double delay, int count) {
  Group& group = course.group;
  const Progress& progress = course.lanes[lane];
  const auto slope_at = [&](double t, const double* y) {
    Rows slope = group.new_state();
    group.run(FormKind::slope, {PerLane::all(t).values, group.modes.data(), y, slope.data()},
              only(lane));
    return slope;
  };
  const Rows velocity = slope_at(progress.t, course.state());
  const Rows y = group.new_state();
  std::vector<Rows> slopes;
  delay *= progress.direction;
  while (std::ssize(slopes) < count && std::abs(delay) < 0.01 * span_of(progress)) {
    y.copy_from(course.state());
    for (Index i = 0; i < group.size; ++i) {
      y.at(i, lane) += std::isfinite(velocity.at(i, lane)) ? delay * velocity.at(i, lane) : 0;
    }
    slopes.push_back(slope_at(progress.t + delay, y.data()));
    delay *= distance_ratio;
  }
  return slopes;
}

// What each row may lose. One that is only now leaving zero has no size but that which lies ahead.
Rows allowed_losses(MemberProgress& course, int lane) {
  constexpr double ahead = 0.005;  // Of the span.

  const double span = span_of(course.lanes[lane]);
  const std::vector<Rows> slopes = slopes_beside(course, lane, ahead * span, 1);
  Rows losses = course.group.new_state();
  for (Index row = 0; row < losses.count(); ++row) {
    // A slope that rises from zero has far to go, and an infinite one soon falls.
    const double lasting = row < course.group.size ? 2 : 0.1;
    const double coming = slopes.empty() ? 0 : lasting * span * std::abs(slopes[0].at(row, lane));
    losses.at(row, lane) =
        allowed_loss(course.lanes[lane]) *
        std::max(course.tolerance.row_size(row, lane), std::isfinite(coming) ? coming : 0);
  }
  return losses;
}

}  // namespace

bool has_hidden_jump(MemberProgress& course, int lane, const Node& step) {
  const double length = std::abs(step.length);
  // The part of the change of f that the rounding of t can make into a stair.
  const double stair =
      course.group.system.problem.is_autonomous
          ? 0
          : roundings * std::numeric_limits<double>::epsilon() * std::abs(step.end) / length;
  if (stair >= 1) {
    return false;
  }
  Samples samples(course, lane, step);
  Index row = -1;
  double largest = 0;
  std::optional<Rows> noise;
  const auto is_noise = [&](Index i, double size) {
    if (!noise) {
      noise = samples.roundings_in_middle();
    }
    return size <= roundings * std::abs(noise->at(i, lane));
  };
  for (Index i = 0; i < rows_to_watch(course.group); ++i) {
    const double unit = unit_slope(course, lane, i, length);
    const Changes changes = samples.changes(i);
    const double change = std::abs(std::reduce(changes.begin(), changes.end())) / unit;
    // The probe may rise so fast that the rounding of y stands out beside its tolerance.
    const double rounding =
        i < course.group.size ? stair : stair + 8 * std::sqrt(epsilon_of(course.group));
    const double least =
        std::max(std::clamp(0.5 * change, least_jump, least_jump_beside_change), rounding * change);
    if (const double own = outlier_of(changes).size / unit;
        own > std::max(least, largest) && !is_noise(i, own * unit)) {
      row = i;
      largest = own;
    }
  }
  if (row < 0) {
    return false;
  }
  const Outlier first = outlier_of(samples.changes(row));
  int cuts = 1;
  bool has_split = false;
  // A higher derivative is as wrong across a sharp bend that the step has not seen as across a
  // kink.
  const int enough_cuts = row < course.group.size ? most_cuts : fewest_cuts;
  for (Outlier last = first; cuts < enough_cuts && samples.can_cut(last.part); ++cuts) {
    samples.narrow_to(last.part);
    Outlier next = outlier_of(samples.changes(row));
    const auto lasts = [&] { return next.size > std::max(0.6 * last.size, 0.2 * first.size); };
    if (!lasts() && !std::exchange(has_split, true)) {
      next = half_of_jump(samples.changes(row));
      last.size /= 2;
    }
    if (!lasts()) {
      return false;
    }
    last = next;
  }
  return cuts >= fewest_cuts;
}

// Where a derivative of f is bounded, it changes more over a longer way. The first change that
// matters is compared with the next.
bool has_infinite_slope(MemberProgress& course, int lane, double side) {
  constexpr int distances = 6;
  const Group& group = course.group;
  const double span = span_of(course.lanes[lane]);
  const double digits = std::pow(epsilon_of(group), 0.75);
  const double delay = side * digits * std::max(span, std::abs(course.lanes[lane].t));
  const std::vector<Rows> slopes = slopes_beside(course, lane, delay, distances);
  for (Index row = group.size; row < rows_to_watch(group); ++row) {
    const auto change = [&](std::size_t k) {
      return std::abs(slopes[k + 1].at(row, lane) - slopes[k].at(row, lane));
    };
    const auto matters = [&](std::size_t k) {
      return change(k) > std::max(unit_slope(course, lane, row, span),
                                  roundings * digits * std::abs(slopes[k].at(row, lane)));
    };
    std::size_t k = 0;
    while (k + 2 < slopes.size() && !matters(k)) {
      ++k;
    }
    if (k + 2 < slopes.size() && change(k + 1) < 1.5 * change(k)) {
      return true;
    }
  }
  return false;
}

// A slope that grows as the distance to the power -a has the part (d / span)^(1 - a) of its
// integral within d, and the steps resolve nothing within a few roundings.
Steepness steepness_beside(MemberProgress& course, int lane, double side) {
  constexpr double unresolved_roundings = 4;
  constexpr double least_power = 0.1;
  constexpr double most_power = 0.98;
  const Group& group = course.group;
  const Progress& progress = course.lanes[lane];
  const double span = span_of(progress);
  const double rounding =
      epsilon_of(group) * span + std::numeric_limits<double>::epsilon() * std::abs(progress.t);
  const double unresolved = unresolved_roundings * rounding;
  const double delay = roundings * rounding;
  const double allowed = allowed_loss(progress);
  const std::vector<Rows> slopes = slopes_beside(course, lane, side * delay, 2);
  Steepness found = Steepness::bounded;
  for (Index row = group.size; row < group.system.rows && slopes.size() == 2; ++row) {
    const double near = std::abs(slopes[0].at(row, lane));
    const double growth = near / std::abs(slopes[1].at(row, lane));
    const double power = std::min(std::log(growth) / std::log(distance_ratio), most_power);
    const double lost = delay * near * std::pow(unresolved / delay, 1 - power) / (1 - power);
    if (power > least_power && std::pow(unresolved / span, 1 - power) > allowed &&
        lost > allowed * course.tolerance.row_size(row, lane)) {
      return Steepness::unresolved;
    }
    found = power > least_power ? Steepness::infinite : found;
  }
  return found;
}

Leap leap_in(MemberProgress& course, int lane, const Node& step) {
  const Group& group = course.group;
  const Rows allowed = allowed_losses(course, lane);
  const double* proposal = course.walk.stepper->scheme().proposal();
  const auto moves = [&](Index row) {
    const Index at = row * group.width + lane;
    return !(std::abs(proposal[at] - course.state()[at]) <= allowed.at(row, lane));
  };
  const auto states = std::views::iota(Index{0}, group.size);
  if (course.elapsed(lane) == 0 || std::ranges::any_of(states, moves)) {
    return Leap::none;
  }
  if (std::ranges::any_of(std::views::iota(group.size, group.system.rows), moves)) {
    return Leap::of_probe;
  }
  const Samples samples(course, lane, step);
  const auto slope_leaps = [&](Index i) {
    const Changes changes = samples.changes(i);
    return course.elapsed(lane) * std::abs(std::reduce(changes.begin(), changes.end())) >
           allowed.at(i, lane);
  };
  return std::ranges::any_of(states, slope_leaps) ? Leap::of_slope : Leap::none;
}

}  // namespace pullback::detail::integration
