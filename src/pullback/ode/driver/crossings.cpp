// The switches. `events.cpp` has the events, and `settled_crossings.cpp` what a DAE adds to both.
#include "pullback/ode/driver/crossings.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pullback/core/scattered.h"
#include "pullback/ode/driver/hidden_jumps.h"

namespace pullback::detail::integration {
namespace {

// A crossing stalls if it follows the last within this fraction of a step, and no state has moved
// by its tolerance. Within its square, it stalls in any case.
constexpr double stalled_fraction = 1e-6;
// After this many stalls, a guard across which f is continuous is taken to be at rest.
constexpr Index stalls_at_rest = 4;
constexpr Index most_stalls = 50;
// A jump in f is negligible if over the whole span it moves y by this fraction of the tolerance.
constexpr double negligible_jump = 1e-4;
// It is none if it is at most `vanishing_ratio` of the difference between the pieces these parts of
// a step and of each state away. Then it is only that the crossing was not hit exactly.
constexpr double nearby_steps = 0.1;
constexpr double nearby = 1e-3;
constexpr double vanishing_ratio = 1e-6;

}  // namespace

Crossings::Crossings(MemberProgress& course)
    : course_(course),
      group_(course.group),
      guards_(course.guards),
      problem_(group_.system.problem),
      order_(group_.system.derivative.order) {
  if (problem_.guard_count > 0) {
    near_ = group_.new_state();
    last_state_ = group_.new_state();
    slopes_[0] = group_.new_state();
    slopes_[1] = group_.new_state();
  }
  if (problem_.model.has_constraints()) {
    nominal_ = group_.new_state();
    nominal_guards_ = guards_.new_values();
  }
}

void Crossings::begin(int lane) {
  const double t = course_.lanes[lane].t;
  course_.jump(lane, t, {.kind = Jump::Kind::start, .changes = changes_at(lane, course_.state())});
  guards_.refresh(lane, t, course_.state());
  for (Index guard = problem_.switch_guard_count; guard < problem_.guard_count; ++guard) {
    arm(lane, guard, false);
    if (std::isnan(guards_.current.at(guard, lane))) {
      histories_[lane].undefined.push_back(guard);
    }
  }
  guards_.accept_undefined(only(lane));
  histories_[lane].last_time = {t};
  course_.unscheduled |= only(lane);
  histories_[lane].noted.assign(problem_.model.events.size(), 0);
  if (problem_.model.crosses_at_start) {
    note_events_at_start(lane);
  }
}

bool Crossings::stalls(int lane, const Approach& approach) {
  const Progress& progress = course_.lanes[lane];
  const double gap = std::abs(progress.since(std::exchange(histories_[lane].last_time, progress)));
  bool is_still = gap <= stalled_fraction * approach.step;
  for (Index i = 0; i < group_.size && is_still; ++i) {
    is_still = std::abs(course_.state()[i * group_.width + lane] - last_state_.at(i, lane)) <=
               std::max(progress.rtol, 1e-9) * course_.tolerance.size(i, lane);
  }
  last_state_.copy_from(course_.state(), lane);
  return approach.is_noise || is_still ||
         gap <= stalled_fraction * stalled_fraction * approach.step;
}

bool Crossings::is_defined_after(int lane, const Jump& jump) {
  course_.walk.change_modes(lane, jump, true);
  evaluate_slope(lane, course_.lanes[lane].t, course_.state(), slopes_[1]);
  course_.walk.change_modes(lane, jump, false);
  return is_finite(slopes_[1], lane);
}

void Crossings::skip_gap(int lane) {
  // Rounding can make a function of t equal its threshold at a few neighbouring times.
  constexpr int widest_gap = 4;
  Progress& progress = course_.lanes[lane];
  const double first = progress.t;
  for (int tries = order_ > 0 ? widest_gap : 0; tries > 0; --tries) {
    if (is_defined_after(lane, {.changes = changes_at(lane, course_.state())})) {
      return;
    }
    progress.move_to({std::nextafter(progress.t, progress.last)});
  }
  progress.move_to({first});
}

void Crossings::cross(int lane, const Approach& approach) {
  Progress& progress = course_.lanes[lane];
  History& history = histories_[lane];
  const bool is_stalled = approach.step > 0 && stalls(lane, approach);
  guards_.refresh(lane, progress.t, course_.state());
  if (note_crossed_events(lane, approach, is_stalled)) {
    guards_.accept_undefined(only(lane));
    return;
  }
  if (approach.step > 0) {
    history.stalls = is_stalled ? history.stalls + 1 : 0;
  }
  cross_events(lane, approach);
  std::vector<Index> crossed;
  // Each later flip starts from the point where the one before it ended, or their jumps would not
  // add up to that of f.
  const Approach arrived{progress.t, {}, approach.correction, approach.step, approach.is_noise};
  for (Index round = 0; round < problem_.switch_guard_count && course_.is_running(lane); ++round) {
    crossed.clear();
    for (Index guard = 0; guard < problem_.switch_guard_count; ++guard) {
      if (guards_.is_crossed(guard, lane)) {
        crossed.push_back(guard);
      }
    }
    if (crossed.empty() || !cross_switch(lane, round == 0 ? approach : arrived, crossed)) {
      break;
    }
  }
  guards_.accept_undefined(only(lane));
  if (history.stalls >= most_stalls + problem_.guard_count && course_.is_running(lane)) {
    course_.finish(lane, ode::Status::chattering);
  }
}

bool Crossings::wake(int lane) {
  bool is_crossed = false;
  for (Index guard = 0; guard < problem_.switch_guard_count; ++guard) {
    if (std::exchange(guards_.slacks.at(guard, lane), 0) != 0) {
      histories_[lane].stalls = 0;
      is_crossed = is_crossed || guards_.is_crossed(guard, lane);
    }
  }
  if (!is_crossed) {
    return false;
  }
  flip(lane, course_.lanes[lane].t, {.changes = changes_at(lane, course_.state())});
  guards_.accept_undefined(only(lane));
  return true;
}

bool Crossings::cross_switch(int lane, const Approach& approach,
                             const std::vector<Index>& crossed) {
  Progress& progress = course_.lanes[lane];
  const Index guard = crossed[0];
  progress.last_guard = guard;
  hold_eased(lane);
  // Without derivatives, guards that are crossed together can flip together.
  Jump jump{.changes = order_ > 0 && crossed.size() > 1 ? first_changes(lane, approach, crossed)
                                                        : changes_at(lane, course_.state())};
  for (const Index eased : histories_[lane].eased) {
    group_.held.at(eased, lane) = 0;
  }
  std::vector<double> opening;
  std::vector<Index> fired = events_set_off(lane, jump, opening);
  note_set_off(lane, approach, guard, fired);
  if (!fired.empty()) {
    fire(lane, approach, std::move(fired), guard, opening);
    return true;
  }
  const auto are_all = [&](Crossing least) {
    return std::ranges::all_of(
        crossed, [&](Index each) { return problem_.group_of(each).crossing >= least; });
  };
  const bool may_rest = histories_[lane].stalls >= stalls_at_rest;
  const bool negligible =
      jump.changes.empty() || ((order_ > 0 || may_rest) && is_negligible(lane, approach, jump));
  if (negligible && may_rest) {
    // Rounding errors are carrying the state back and forth. The side does not matter.
    for (const Index resting : crossed) {
      const double value = guards_.current.at(resting, lane);
      guards_.slacks.at(resting, lane) = std::isnan(value) ? 0 : -4 * value;
    }
  }
  if (jump.changes.empty()) {
    return false;  // The guard and its mode round differently. They will agree an instant later.
  }
  const bool is_instant = are_all(Crossing::instant);
  const bool continuous = order_ > 0 && negligible &&
                          (may_rest || are_all(Crossing::kink) || vanishes(lane, approach, jump));
  if (order_ > 0 && problem_.suspect && is_infinitely_steep(lane, jump)) {
    progress.culprit = problem_.size;
    course_.finish(lane, ode::Status::hidden_jump);
    return false;
  }
  double before = progress.t;
  if (!is_instant && (order_ > 1 || (order_ == 1 && !continuous))) {
    before = aim(lane, approach, guard, jump);
    if (leaps(lane, approach, jump)) {
      course_.finish(lane, ode::Status::hidden_jump);
      return false;
    }
    // A decay that passes zero by its own error has no rate there, and f next to no jump.
    jump.kind =
        negligible && !std::isfinite(jump.inverse_rate) ? Jump::Kind::flip : Jump::Kind::cross;
  }
  if (jump.kind == Jump::Kind::cross && !is_defined_after(lane, jump)) {
    // The jump would make the state NaN, and the check in f that has failed could not be found.
    course_.fail_in(lane, [&] { is_defined_after(lane, jump); });
    return false;
  }
  ++progress.report.switches;
  flip(lane, before, std::move(jump));
  for (Index event_guard = problem_.switch_guard_count; event_guard < problem_.guard_count;
       ++event_guard) {
    if (guards_.is_crossed(event_guard, lane)) {
      arm(lane, event_guard, false);
    }
  }
  return true;
}

void Crossings::flip(int lane, double before, Jump jump) {
  const double t = course_.lanes[lane].t;
  std::vector<Index> passed;
  if (problem_.model.has_constraints()) {
    course_.walk.change_modes(lane, jump, true);
    const Rows& values = guards_.evaluate(lane, t, course_.state());
    course_.walk.change_modes(lane, jump, false);
    for (Index guard = 0; guard < problem_.switch_guard_count; ++guard) {
      if (guards_.is_crossed(guard, lane) && values.at(guard, lane) >= 0) {
        passed.push_back(guard);
      }
    }
  }
  const Settlement settlement = course_.jump(lane, before, std::move(jump));
  guards_.refresh(lane, t, course_.state());
  follow_settling(lane, settlement);
  // The new piece of a constraint may magnify the errors that the old one left.
  for (const Index guard : passed) {
    if (settlement.is_slight && guards_.current.at(guard, lane) < 0) {
      ease(lane, guard);
    }
  }
}

// Guards that are crossed at one time may move apart when the inputs change, so each needs its own
// jump. That is right for one surface written twice too, so long as the first flip leaves the rate
// of the second guard alone. If it does not, only one surface can have a derivative: they flip
// together.
std::vector<ModeChange> Crossings::first_changes(int lane, const Approach& approach,
                                                 const std::vector<Index>& crossed) {
  const double t = course_.lanes[lane].t;
  std::vector<double> rates;
  const Rows& before =
      guards_.rates(lane, approach.t, near_state(lane, approach), approach.correction);
  for (const Index guard : crossed) {
    rates.push_back(before.at(guard, lane));
    group_.held.at(guard, lane) = guard == crossed[0] ? 0 : 1;
  }
  const double tolerance = problem_.model.dtype == DType::float32 ? 1e-3 : 1e-6;
  Jump jump;
  for (bool released = true; released;) {
    jump.changes = changes_at(lane, course_.state());
    course_.walk.change_modes(lane, jump, true);
    const Rows& after = guards_.rates(lane, t, course_.state(), approach.correction);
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

void Crossings::evaluate_sides(int lane, const Jump& jump, double before, const double* near,
                               double after, const double* far) {
  evaluate_slope(lane, before, near, slopes_[0]);
  course_.walk.change_modes(lane, jump, true);
  evaluate_slope(lane, after, far, slopes_[1]);
  course_.walk.change_modes(lane, jump, false);
}

bool Crossings::is_infinitely_steep(int lane, const Jump& jump) {
  const auto is_steep = [&](double side) {
    return order_ > 1 ? has_infinite_slope(course_, lane, side)
                      : steepness_beside(course_, lane, side) == Steepness::unresolved;
  };
  course_.walk.change_modes(lane, jump, true);
  const bool is_steep_after = is_steep(1);
  course_.walk.change_modes(lane, jump, false);
  return is_steep_after || is_steep(-1);
}

bool Crossings::is_negligible(int lane, const Approach& approach, const Jump& jump) {
  const Progress& progress = course_.lanes[lane];
  evaluate_sides(lane, jump, approach.t, near_state(lane, approach), progress.t, course_.state());
  const double end = std::isfinite(progress.last) ? progress.last : progress.t;
  const double span = std::max(std::abs(end - progress.first), approach.step);
  const Rows change = group_.new_state();
  change.copy_from(slopes_[1].data());
  add_scaled(change.data(), -1, slopes_[0].data(), group_.size * group_.width);
  if (problem_.model.has_constraints() && !account_for_settling(lane, span, change)) {
    return false;
  }
  for (Index i = 0; i < group_.size; ++i) {
    if (!(span * std::abs(change.at(i, lane)) <=
          negligible_jump * progress.rtol * course_.tolerance.size(i, lane))) {
      return false;
    }
  }
  return true;
}

bool Crossings::vanishes(int lane, const Approach& approach, const Jump& jump) {
  const Progress& progress = course_.lanes[lane];
  const double mean_step =
      progress.since({progress.first}) / static_cast<double>(progress.report.steps + 1);
  const double delay =
      nearby_steps * (approach.step > 0 ? progress.direction * approach.step : mean_step);
  const double rounding = problem_.model.dtype == DType::float32 ? 2e-7 : 1e-12;
  const auto gap_in = [&](Index i) {
    const double gap = std::abs(slopes_[1].at(i, lane) - slopes_[0].at(i, lane));
    return gap <= rounding * std::abs(slopes_[1].at(i, lane)) ? 0 : gap;
  };
  std::vector<double> gaps(group_.size);
  for (Index i = 0; i < group_.size; ++i) {
    gaps[i] = gap_in(i);
  }
  // Where the near piece is defined on the far side too, f's own change need not count.
  if (approach.t != progress.t) {
    evaluate_slope(lane, progress.t, course_.state(), slopes_[0]);
  }
  for (Index i = 0; i < group_.size; ++i) {
    const double y = course_.state()[i * group_.width + lane];
    const double size = std::max(std::abs(y), course_.tolerance.least_size(i, lane));
    gaps[i] = std::fmin(gaps[i], gap_in(i));
    near_.at(i, lane) = y + delay * slopes_[1].at(i, lane) + nearby * size * scattered(i);
  }
  if (std::ranges::all_of(gaps, [](double gap) { return gap == 0; })) {
    return true;
  }
  evaluate_sides(lane, jump, progress.t + delay, near_.data(), progress.t + delay, near_.data());
  for (Index i = 0; i < group_.size; ++i) {
    if (!(gaps[i] <= vanishing_ratio * std::abs(slopes_[1].at(i, lane) - slopes_[0].at(i, lane)))) {
      return false;
    }
  }
  return true;
}

double Crossings::aim(int lane, const Approach& approach, Index guard, Jump& jump) {
  jump.selector = guard;
  jump.offset = approach.offset;
  jump.correction = approach.correction;
  if (order_ == 0) {
    return approach.t;
  }
  const auto rate_at = [&](double t) {
    return guards_.rates(lane, t, near_state(lane, approach), approach.correction).at(guard, lane);
  };
  // The rate of (t - a)^3 is zero exactly at a, and that of sqrt(t - a) infinite.
  const double t = course_.lanes[lane].t;
  double before = approach.t;
  double rate = rate_at(before);
  for (const double other : {t, t + 4 * (t - approach.t), approach.t - 4 * (t - approach.t)}) {
    if (const double theirs = std::isnormal(rate) ? 0 : rate_at(other); std::isnormal(theirs)) {
      before = other;
      rate = theirs;
    }
  }
  // If it is still zero the solution grazes the guard, and its derivative is indeed infinite.
  jump.inverse_rate = 1 / rate + 0 * rate;
  return before;
}

bool Crossings::leaps(int lane, const Approach& approach, const Jump& jump) {
  if (order_ == 0 || !problem_.suspect || !problem_.suspect->is_arbitrary) {
    return false;
  }
  const Progress& progress = course_.lanes[lane];
  const double near =
      guards_.evaluate(lane, approach.t, near_state(lane, approach)).at(jump.selector, lane);
  const double far = guards_.evaluate(lane, progress.t, course_.state()).at(jump.selector, lane);
  const double time_to_cross =
      std::max(std::abs(near), std::abs(far)) * std::abs(jump.inverse_rate);
  return time_to_cross > progress.rtol * std::max(approach.step, course_.elapsed(lane)) +
                             4 * std::abs(progress.t - approach.t);
}

}  // namespace pullback::detail::integration
