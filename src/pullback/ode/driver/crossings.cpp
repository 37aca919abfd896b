// The switches. `events.cpp` has the rest.
#include "pullback/ode/driver/crossings.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pullback::detail::integration {
namespace {

// A crossing stalls if it follows the last within this fraction of a step.
constexpr double stalled_fraction = 1e-6;
// After this many stalls, a guard across which f is continuous is taken to be at rest.
constexpr Index stalls_at_rest = 4;
constexpr Index most_stalls = 50;
// A jump in f counts as none if over the whole span it moves y by this fraction of the tolerance.
constexpr double negligible_jump = 1e-4;

}  // namespace

Crossings::Crossings(Course& course)
    : course_(course),
      group_(course.group),
      guards_(course.guards),
      problem_(group_.system.problem),
      order_(group_.system.derivative.order) {
  if (problem_.guard_count > 0) {
    near_ = group_.new_state();
    slopes_[0] = group_.new_state();
    slopes_[1] = group_.new_state();
  }
}

void Crossings::begin(int lane) {
  const double t = course_.lanes[lane].t;
  course_.walk.start(lane);
  course_.jump(lane, t, {.kind = Jump::Kind::start, .changes = changes_at(lane, course_.state())});
  guards_.refresh(lane, t, course_.state());
  for (Index guard = problem_.switch_guard_count; guard < problem_.guard_count; ++guard) {
    arm(lane, guard, false);
  }
  histories_[lane].last_time = t;
  course_.unscheduled |= only(lane);
}

void Crossings::cross(int lane, const Approach& approach, double step) {
  Progress& progress = course_.lanes[lane];
  History& history = histories_[lane];
  if (step > 0) {
    const double gap = std::abs(progress.t - std::exchange(history.last_time, progress.t));
    history.stalls = approach.is_noise || gap <= stalled_fraction * step ? history.stalls + 1 : 0;
  }
  guards_.refresh(lane, progress.t, course_.state());
  cross_events(lane, approach, step);
  std::vector<Index> crossed;
  for (Index round = 0; round < problem_.switch_guard_count && course_.is_running(lane); ++round) {
    crossed.clear();
    for (Index guard = 0; guard < problem_.switch_guard_count; ++guard) {
      if (guards_.is_crossed(guard, lane)) {
        crossed.push_back(guard);
      }
    }
    if (crossed.empty() || !cross_switch(lane, approach, crossed)) {
      break;
    }
  }
  if (history.stalls >= most_stalls + problem_.guard_count && course_.is_running(lane)) {
    course_.finish(lane, ode::Status::chattering);
  }
}

bool Crossings::cross_switch(int lane, const Approach& approach,
                             const std::vector<Index>& crossed) {
  Progress& progress = course_.lanes[lane];
  const Index guard = crossed[0];
  progress.last_guard = guard;
  // Without derivatives, guards that are crossed together can flip together.
  Jump jump{.changes = order_ > 0 && crossed.size() > 1 ? first_changes(lane, approach, crossed)
                                                        : changes_at(lane, course_.state())};
  if (const Index event_guard = event_set_off(lane, jump); event_guard >= 0) {
    fire(lane, approach, event_guard, guard);
    return true;
  }
  const bool may_rest = histories_[lane].stalls >= stalls_at_rest;
  const bool continuous =
      jump.changes.empty() || ((order_ > 0 || may_rest) && is_continuous(lane, approach, jump));
  if (continuous && may_rest) {
    // Rounding errors are carrying the state back and forth. The side does not matter.
    for (const Index resting : crossed) {
      guards_.slacks.at(resting, lane) = -4 * guards_.current.at(resting, lane);
    }
  }
  if (jump.changes.empty()) {
    return false;  // The guard and its mode round differently. They will agree an instant later.
  }
  double before = progress.t;
  if (order_ > 1 || (order_ == 1 && !continuous)) {
    before = aim(lane, approach, guard, jump);
    jump.kind =
        continuous && !std::isfinite(jump.inverse_rate) ? Jump::Kind::flip : Jump::Kind::cross;
  }
  ++progress.report.switches;
  course_.jump(lane, before, std::move(jump));
  guards_.refresh(lane, progress.t, course_.state());
  for (Index event_guard = problem_.switch_guard_count; event_guard < problem_.guard_count;
       ++event_guard) {
    if (guards_.is_crossed(event_guard, lane)) {
      arm(lane, event_guard, false);
    }
  }
  return true;
}

// Guards that are crossed at one time may move apart when the inputs change, so each needs its own
// jump. That is right for one surface written twice too, so long as the first flip leaves the rate
// of the second guard alone. If it does not, only one surface can have a derivative: they flip
// together.
std::vector<ModeChange> Crossings::first_changes(int lane, const Approach& approach,
                                                 const std::vector<Index>& crossed) {
  const double t = course_.lanes[lane].t;
  std::vector<double> rates;
  const Rows& before = guards_.rates(lane, approach.t, near_state(lane, approach));
  for (const Index guard : crossed) {
    rates.push_back(before.at(guard, lane));
    group_.held.at(guard, lane) = guard == crossed[0] ? 0 : 1;
  }
  const double tolerance = problem_.model.dtype == DType::float32 ? 1e-3 : 1e-6;
  Jump jump;
  for (bool released = true; released;) {
    jump.changes = changes_at(lane, course_.state());
    course_.walk.change_modes(lane, jump, true);
    const Rows& after = guards_.rates(lane, t, course_.state());
    evaluate_slope(lane, t, course_.state(), slopes_[1]);
    course_.walk.change_modes(lane, jump, false);
    // Modes that cannot hold together may also leave f undefined.
    const bool undefined = jump.changes.empty() || !is_finite(slopes_[1], lane);
    released = false;
    for (std::size_t i = 1; i < crossed.size(); ++i) {
      const double change = std::abs(after.at(crossed[i], lane) - rates[i]);
      if (undefined || !(change <= tolerance * std::abs(rates[i]))) {
        released = std::exchange(group_.held.at(crossed[i], lane), 0) != 0 || released;
      }
    }
  }
  group_.held.fill(lane, 0);
  return std::move(jump.changes);
}

void Crossings::evaluate_slope(int lane, double t, const double* y, const Rows& slope) {
  group_.run(FormKind::slope, {PerLane::all(t).values, group_.modes.data(), y, slope.data()},
             only(lane));
}

bool Crossings::is_finite(const Rows& state, int lane) const {
  for (Index i = 0; i < group_.size; ++i) {
    if (!std::isfinite(state.at(i, lane))) {
      return false;
    }
  }
  return true;
}

std::vector<ModeChange> Crossings::changes_at(int lane, const double* y) {
  const Rows& decided = group_.decide(PerLane::all(course_.lanes[lane].t), y, only(lane));
  std::vector<ModeChange> changes;
  for (Index mode = 0; mode < decided.count(); ++mode) {
    if (decided.at(mode, lane) != group_.modes.at(mode, lane)) {
      changes.push_back({mode, group_.modes.at(mode, lane), decided.at(mode, lane)});
    }
  }
  return changes;
}

const double* Crossings::near_state(int lane, const Approach& approach) {
  if (approach.offset.empty()) {
    return course_.state();
  }
  near_.copy_from(course_.state());
  for (Index i = 0; i < group_.size; ++i) {
    near_.at(i, lane) += approach.offset[i];
  }
  return near_.data();
}

bool Crossings::is_continuous(int lane, const Approach& approach, const Jump& jump) {
  const Progress& progress = course_.lanes[lane];
  evaluate_slope(lane, approach.t, near_state(lane, approach), slopes_[0]);
  course_.walk.change_modes(lane, jump, true);
  evaluate_slope(lane, progress.t, course_.state(), slopes_[1]);
  course_.walk.change_modes(lane, jump, false);

  const double span = std::abs(progress.last - *group_.term(start_time, 0, lane));
  const double* atol = group_.call.given[absolute_tolerance].of(group_.members[lane]);
  for (Index i = 0; i < group_.size; ++i) {
    const double tolerance =
        atol[i] + progress.rtol * std::abs(course_.state()[i * group_.width + lane]);
    if (!(span * std::abs(slopes_[1].at(i, lane) - slopes_[0].at(i, lane)) <=
          negligible_jump * tolerance)) {
      return false;
    }
  }
  return true;
}

double Crossings::aim(int lane, const Approach& approach, Index guard, Jump& jump) {
  jump.selector = guard;
  jump.offset = approach.offset;
  if (order_ == 0) {
    return approach.t;
  }
  double before = approach.t;
  double rate = guards_.rates(lane, before, near_state(lane, approach)).at(guard, lane);
  if (rate == 0) {  // As for (t - a)^3, exactly at a.
    before = course_.lanes[lane].t;
    rate = guards_.rates(lane, before, near_state(lane, approach)).at(guard, lane);
  }
  // If it is still zero the solution grazes the guard, and its derivative is indeed infinite.
  jump.inverse_rate = 1 / rate;
  return before;
}

}  // namespace pullback::detail::integration
