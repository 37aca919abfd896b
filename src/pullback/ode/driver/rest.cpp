#include "pullback/ode/driver/rest.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace pullback::detail::integration {
namespace {

// Of the terms of a slope: for y, and for the probe, whose terms in the inputs are not counted.
constexpr double roundings = 8;
constexpr double probe_roundings = 100;
// f may be noisier than its terms show. A row is then at rest once it has stayed still for this
// many of its own time scales, over which a drift at the level of rounding errors would have shown.
constexpr double still_time_scales = 1e8;
// Bounds that cannot decide the future may do so once the state has decayed further.
constexpr int most_undecided_looks = 3;

}  // namespace

double Rest::size(Index row, int lane) const {
  const Tolerance& tolerance = course_.tolerance;
  return row < group_.size ? tolerance.present_size(course_.state(), row, lane)
                           : tolerance.row_size(row, lane);
}

bool Rest::has_stayed(int lane) {
  Still& still = stills_[lane];
  const auto now = [&](Index row) { return course_.state()[row * group_.width + lane]; };
  bool stays = !still.state.empty();
  still.state.resize(group_.system.rows);
  double furthest = course_.lanes[lane].rtol;
  for (Index row = 0; row < group_.system.rows; ++row) {
    if (const double move = std::abs(now(row) - still.state[row]) / size(row, lane);
        move > furthest) {
      furthest = move;
      // A derivative is to blame only if y itself is at rest.
      still.restless =
          row < group_.size || stays || still.restless >= group_.size ? row : still.restless;
      stays = false;
    }
  }
  for (Index row = 0; row < group_.system.rows && !stays; ++row) {
    still.state[row] = now(row);
    still.since = course_.elapsed(lane);
  }
  return stays;
}

std::vector<double> Rest::negligible_slopes(int lane) {
  const JacobianPattern& jacobian = group_.system.problem.jacobian();
  const sparse::Pattern& pattern = jacobian.pattern();
  const Rows entries(pattern.size(), group_.width);
  const PerLane t = course_.times();
  group_.run(FormKind::jacobian, {t.values, group_.modes.data(), course_.state(), entries.data()},
             only(lane));
  const double epsilon = group_.call.model.dtype == DType::float32
                             ? std::numeric_limits<float>::epsilon()
                             : std::numeric_limits<double>::epsilon();
  const double still_for = course_.elapsed(lane) - stills_[lane].since;
  std::vector<double> slopes;
  for (Index row = 0; row < group_.system.rows; ++row) {
    const Index i = row % group_.size;
    double terms = 0;
    for (Index entry = pattern.starts[i]; entry < pattern.starts[i + 1]; ++entry) {
      const double slope = std::abs(entries.at(entry, lane));
      terms += std::isfinite(slope) ? slope * size(row - i + pattern.columns[entry], lane) : 0;
    }
    const Index own = jacobian.diagonal[i];
    const bool has_settled =
        own < 0 || std::abs(entries.at(own, lane)) * still_for >= still_time_scales;
    slopes.push_back(terms * (has_settled ? course_.lanes[lane].rtol
                              : row == i  ? roundings * epsilon
                                          : probe_roundings * epsilon));
  }
  return slopes;
}

bool Rest::has_slope(int lane, double t, const std::vector<double>& negligible) {
  const Rows slope = group_.new_state();
  group_.slope(PerLane::all(t), course_.state(), slope.data(), only(lane));
  for (Index row = 0; row < slope.count(); ++row) {
    if (std::abs(slope.at(row, lane)) > negligible[row]) {
      stills_[lane].restless = row;
      return true;
    }
  }
  return false;
}

bool Rest::is_reached(int lane) {
  Still& still = stills_[lane];
  if (!has_stayed(lane) || course_.elapsed(lane) < still.next_look) {
    return false;
  }
  const std::vector<double> negligible = negligible_slopes(lane);
  const auto moves = [&](double t) { return has_slope(lane, t, negligible); };
  if (moves(course_.lanes[lane].t)) {
    return false;
  }
  const Future::Outlook outlook = future_->survey(lane, negligible, moves);
  if (outlook == Future::Outlook::undecided) {
    still.next_look = 2 * course_.elapsed(lane);
    ++still.undecided_looks;
  }
  return outlook == Future::Outlook::quiet;
}

void Rest::fail(int lane, Unrest unrest, Index culprit) {
  course_.lanes[lane].unrest = unrest;
  course_.lanes[lane].culprit = culprit;
  course_.finish(lane, ode::Status::max_steps);
}

void Rest::conclude(int lane) {
  switch (stability_->judge(lane)) {
    case Stability::Verdict::stands:
      return course_.come_to_rest(lane);
    case Stability::Verdict::unstable:
      return fail(lane, Unrest::unstable, -1);
    case Stability::Verdict::no_derivative:
      return fail(lane, Unrest::unstable, group_.size);
    case Stability::Verdict::repeat:
      course_.tolerance.repeats |= only(lane);
  }
}

void Rest::begin(StepControl& control, Lessons& lessons) {
  future_.emplace(course_);
  stability_.emplace(course_, control, lessons);
}

void Rest::follow(int lane, bool has_appointment) {
  if (!stability_->follow(lane)) {
    fail(lane, Unrest::unstable, -1);
  } else if (!has_appointment && !has(course_.jumped, lane) && is_reached(lane)) {
    conclude(lane);
  } else if (stills_[lane].undecided_looks == most_undecided_looks) {
    fail(lane, Unrest::undecided, -1);
  } else {
    course_.lanes[lane].culprit = stills_[lane].restless;
  }
}

}  // namespace pullback::detail::integration
