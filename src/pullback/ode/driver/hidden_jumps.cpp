// A stretch of the step is cut into parts. The changes of a smooth f over them lie on a cubic, and
// a jump stands out from that. The part that stands out most is cut again, and unless it holds a
// jump, what stands out dwindles.
#include "pullback/ode/driver/hidden_jumps.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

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

double epsilon_of(const Group& group) {
  return group.call.model.dtype == DType::float32 ? std::numeric_limits<float>::epsilon()
                                                  : std::numeric_limits<double>::epsilon();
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
  for (Index i = 0; i < rows_to_watch(course.group); ++i) {
    const double unit = unit_slope(course, lane, i, length);
    const Changes changes = samples.changes(i);
    const double change = std::abs(std::reduce(changes.begin(), changes.end())) / unit;
    // The probe may rise so fast that the rounding of y stands out beside its tolerance.
    const double rounding =
        i < course.group.size ? stair : stair + 8 * std::sqrt(epsilon_of(course.group));
    const double least =
        std::max(std::clamp(0.5 * change, least_jump, least_jump_beside_change), rounding * change);
    if (const double own = outlier_of(changes).size / unit; own > std::max(least, largest)) {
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
  constexpr double ratio = 16;
  Group& group = course.group;
  const Progress& progress = course.lanes[lane];
  const double end = std::isfinite(progress.last) ? progress.last : progress.t;
  const double span = std::abs(end - progress.first);
  const double digits = std::pow(epsilon_of(group), 0.75);
  double delay = side * progress.direction * digits * std::max(span, std::abs(progress.t));
  const auto slope_at = [&](double t, const double* y) {
    Rows slope = group.new_state();
    group.run(FormKind::slope, {PerLane::all(t).values, group.modes.data(), y, slope.data()},
              only(lane));
    return slope;
  };
  const Rows velocity = slope_at(progress.t, course.state());
  const Rows y = group.new_state();
  std::vector<Rows> slopes;
  while (std::ssize(slopes) < distances && std::abs(delay) < 0.01 * span) {
    y.copy_from(course.state());
    for (Index i = 0; i < group.size; ++i) {
      y.at(i, lane) += std::isfinite(velocity.at(i, lane)) ? delay * velocity.at(i, lane) : 0;
    }
    slopes.push_back(slope_at(progress.t + delay, y.data()));
    delay *= ratio;
  }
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

}  // namespace pullback::detail::integration
