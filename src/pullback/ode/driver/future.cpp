#include "pullback/ode/driver/future.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace pullback::detail::integration {
namespace {

// Of the time so far. Much further on, a formula such as t / sqrt(1 + t^2) would overflow.
constexpr double horizon = 0x1p100;
// A quiet future takes one or two for each doubling of the time, and a pulse some hundreds.
constexpr int most_stretches = 20'000;
constexpr double narrowest_stretch = 8 * std::numeric_limits<double>::epsilon();  // Of t.

BoundedProgram bounded_slope(const System& system) {
  constexpr int slope_port = BoundedProgram::state_port + 1;
  const Routine& routine = system.routine(FormKind::slope);
  if (routine.lowered() == nullptr) {
    return {};
  }
  const std::vector<StepKind> kinds = kinds_of(routine.lowered()->program());
  std::vector<int> rows(system.rows, -1);
  for (const ScalarProgram::Store& store : routine.lowered()->program().stores()) {
    if (store.port == slope_port && kinds[store.value].variation != Variation::opaque) {
      rows[store.element] = store.value;
    }
  }
  return std::ranges::count(rows, -1) == 0 ? BoundedProgram(routine, kinds, rows)
                                           : BoundedProgram();
}

}  // namespace

Future::Future(MemberProgress& course)
    : course_(course),
      group_(course.group),
      programs_(group_.system.guard_programs()),
      pulses_(course),
      guard_bounder_(group_, programs_.watch, 1),
      slope_(pulses_.is_needed() ? bounded_slope(group_.system) : BoundedProgram()),
      slope_bounder_(group_, slope_, 1) {
  for (std::size_t i = 0; i < programs_.watched.size(); ++i) {
    if ((group_.system.problem.group_of(programs_.watched[i]).dependence & on_time) != 0) {
      timed_.push_back(i);
    }
  }
}

bool Future::crosses_guard(int lane, double t) {
  if (timed_.empty()) {
    return false;
  }
  const Rows& values = course_.guards.evaluate(lane, t, course_.state());
  return std::ranges::any_of(timed_, [&](std::size_t i) {
    return course_.guards.margin(values, programs_.watched[i], lane) < -strictness;
  });
}

bool Future::guards_are_decided(int lane, double from, double to) {
  if (timed_.empty() || timed_[0] >= programs_.watch.results.size()) {
    return true;
  }
  guard_bounder_.enclose_at_rest(lane, from, to, course_.state());
  const LanePack<double> pack{lane};
  return std::ranges::all_of(timed_, [&](std::size_t i) {
    if (i >= programs_.watch.results.size()) {
      return true;
    }
    const auto [value, slope] = course_.guards.margin(
        guard_bounder_.at(programs_.watch.results[i], pack), programs_.watched[i], pack);
    return value.low >= -strictness || slope.low >= 0 || slope.high <= 0 || std::isnan(value.low);
  });
}

bool Future::keeps_slope(int lane, double from, double to, const std::vector<double>& negligible) {
  if (slope_.results.empty()) {
    return false;
  }
  slope_bounder_.enclose_at_rest(lane, from, to, course_.state());
  return std::ranges::equal(slope_.results, negligible, [&](int result, double most) {
    const Interval slope = slope_bounder_.at(result, lane).value;
    return slope.high - slope.low <= most;
  });
}

Future::Outlook Future::survey(int lane, const std::vector<double>& negligible,
                               FunctionRef<bool(double)> has_slope) {
  const bool is_autonomous = group_.system.problem.is_autonomous;
  if (is_autonomous && timed_.empty()) {
    return Outlook::quiet;
  }
  std::optional<double>& active = active_times_[lane];
  const auto acts = [&](double t) {
    active = t;
    return has_slope(t) || crosses_guard(lane, t);
  };
  double from = course_.lanes[lane].t;
  if (active > from && acts(*active)) {
    return Outlook::active;
  }
  double length = std::max(course_.elapsed(lane), narrowest_stretch * std::abs(from));
  const double end = std::min(from + horizon * length, 0.1 * std::numeric_limits<double>::max());
  for (int count = 0; count < most_stretches && from < end; ++count) {
    const double to = from + length;
    const auto shows_all = [&] {
      return guards_are_decided(lane, from, to) &&
             (pulses_.is_tame_at_rest(lane, from, to) || keeps_slope(lane, from, to, negligible));
    };
    if (length > narrowest_stretch * std::abs(from) && !shows_all()) {
      length /= 2;
    } else if (acts(from + 0.5 * length) || acts(to)) {
      return Outlook::active;
    } else {
      from = to;
      length *= 2;
    }
  }
  return from < end ? Outlook::undecided : Outlook::quiet;
}

}  // namespace pullback::detail::integration
