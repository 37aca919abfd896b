// The events of `Crossings`.
#include <algorithm>
#include <cmath>
#include <utility>

#include "pullback/ode/driver/crossings.h"

namespace pullback::detail::integration {
namespace {

// An event that leaves its condition at zero and comes again within this fraction of its longest
// flight is piling up, as the bounces of a ball do. A little later, rounding would let the ball
// fall through.
constexpr double piled_fraction = 1e-6;

double sign_of(double x) { return x > 0 ? 1 : x < 0 ? -1 : 0; }

}  // namespace

void Crossings::cross_events(int lane, const Approach& approach, double step) {
  History& history = histories_[lane];
  Progress& progress = course_.lanes[lane];
  for (Index guard = problem_.switch_guard_count; guard < problem_.guard_count; ++guard) {
    if (!course_.is_running(lane) || !guards_.is_crossed(guard, lane)) {
      continue;
    }
    progress.last_guard = guard;
    const double flight = std::abs(progress.t - history.touch_time);
    if (guard == history.touching) {
      history.longest_flight = std::max({history.longest_flight, flight, step});
    }
    if (!fires(lane, guard)) {
      arm(lane, guard, guards_.current.at(guard, lane) == 0);
    } else if (guard == history.touching && flight <= piled_fraction * history.longest_flight) {
      course_.finish(lane, ode::Status::chattering);
    } else {
      fire(lane, approach, guard, guard);
    }
  }
}

Index Crossings::event_set_off(int lane, const Jump& jump) {
  if (problem_.watched_events.empty()) {
    return -1;
  }
  course_.walk.change_modes(lane, jump, true);
  const Rows& values = guards_.evaluate(lane, course_.lanes[lane].t, course_.state());
  course_.walk.change_modes(lane, jump, false);
  for (Index guard = problem_.switch_guard_count; guard < problem_.guard_count; ++guard) {
    if (guards_.margin(values, guard, lane) < 0 && fires(lane, guard)) {
      return guard;
    }
  }
  return -1;
}

bool Crossings::fires(int lane, Index guard) const {
  const int event = problem_.watched_events[guard - problem_.switch_guard_count];
  return problem_.model.events[event].direction * guards_.sides.at(guard, lane) <= 0;
}

void Crossings::fire(int lane, const Approach& approach, Index event_guard, Index crossed_guard) {
  const Index first = problem_.switch_guard_count;
  Jump jump{.kind = Jump::Kind::event, .event = problem_.watched_events[event_guard - first]};
  const double before = aim(lane, approach, crossed_guard, jump);
  const double overshoot = std::abs(guards_.current.at(event_guard, lane));
  // Events that were crossed with this one are still to fire. An action alone fires nothing.
  Flags pending;
  for (Index guard = first; guard < problem_.guard_count; ++guard) {
    pending.push_back(guard > event_guard && guards_.is_crossed(guard, lane));
  }
  act(lane, before, std::move(jump));
  for (Index guard = first; guard < problem_.guard_count && course_.is_running(lane); ++guard) {
    if (guard == event_guard) {
      const bool is_touching =
          guard == crossed_guard && std::abs(guards_.current.at(guard, lane)) <= 2 * overshoot;
      arm(lane, guard, is_touching);
      histories_[lane].touching = is_touching ? guard : -1;
      histories_[lane].touch_time = course_.lanes[lane].t;
    } else if (!pending[guard - first] && guards_.is_crossed(guard, lane)) {
      arm(lane, guard, false);
    }
  }
}

void Crossings::fire_scheduled(int lane, int event, Index index) {
  act(lane, course_.lanes[lane].t, {.kind = Jump::Kind::event, .event = event, .selector = index});
  for (Index guard = problem_.switch_guard_count;
       guard < problem_.guard_count && course_.is_running(lane); ++guard) {
    if (guards_.is_crossed(guard, lane) || guards_.sides.at(guard, lane) == 0) {
      arm(lane, guard, false);
    }
  }
}

void Crossings::act(int lane, double before, Jump jump) {
  const double t = course_.lanes[lane].t;
  const int event = jump.event;
  if (!problem_.model.events[event].action) {
    course_.jump(lane, before, std::move(jump));
    course_.finish(lane, ode::Status::ok, event);
    return;
  }
  // The jump needs the modes after the action, so the action is tried first.
  JumpRunner& jumps = course_.walk.jumps;
  jumps.prepare(lane, {before, t}, jump);
  jumps.forward(course_.state());
  if (!is_finite(jumps.state, lane)) {
    course_.fail_in(lane, [&] { jumps.forward(course_.state()); });
    return;
  }
  jump.changes = changes_at(lane, jumps.state.data());
  course_.jump(lane, before, std::move(jump));
  guards_.refresh(lane, t, course_.state());
}

// A condition that is at zero, or a rounding error from it, takes the side that it is heading for.
void Crossings::arm(int lane, Index guard, bool is_touching) {
  const Progress& progress = course_.lanes[lane];
  const double value = guards_.current.at(guard, lane);
  double side = sign_of(value);
  if (is_touching || value == 0) {
    const double rate = guards_.rates(lane, progress.t, course_.state()).at(guard, lane);
    side = sign_of(rate) != 0 ? sign_of(rate) * progress.direction : side;
  }
  guards_.sides.at(guard, lane) = side;
  guards_.slacks.at(guard, lane) = side * value > strictness ? -strictness : std::abs(value);
  histories_[lane].has_waiting = histories_[lane].has_waiting || side == 0;
  course_.unscheduled |= only(lane);
}

void Crossings::update_events(Mask lanes) {
  for (const int lane : lanes_of(problem_.watched_events.empty() ? 0 : lanes)) {
    update_lane_events(lane);
  }
}

void Crossings::update_lane_events(int lane) {
  if (std::exchange(histories_[lane].has_waiting, false)) {
    guards_.refresh(lane, course_.lanes[lane].t, course_.state());
  }
  for (Index guard = problem_.switch_guard_count; guard < problem_.guard_count; ++guard) {
    const double side = guards_.sides.at(guard, lane);
    if (side == 0) {
      arm(lane, guard, false);
    } else if (side * guards_.current.at(guard, lane) > strictness) {
      guards_.slacks.at(guard, lane) = -strictness;
    }
  }
}

}  // namespace pullback::detail::integration
