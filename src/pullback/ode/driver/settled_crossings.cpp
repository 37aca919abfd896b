// What the constraints of a DAE add to `Crossings`.
//
// Meeting them after a jump moves the algebraic states in two ways. Some jump, and may cross guards
// as they do. The others only lose the errors of the last step, which must change no decision.
#include <algorithm>
#include <cmath>
#include <limits>

#include "pullback/ode/driver/crossings.h"

namespace pullback::detail::integration {

Settlement Crossings::try_settling(int lane, const double* y, Jump& jump) {
  Settlement settlement =
      settle(course_.walk, course_.tolerance, lane, course_.lanes[lane].t, y, jump);
  nominal_.write(lane, 0, settlement.nominal.data(), group_.size);
  return settlement;
}

Settlement Crossings::try_settled_action(int lane, double before, Jump& jump, const double* y) {
  const double* changed = try_action(lane, before, jump, y);
  jump.changes = changes_at(lane, changed);
  return try_settling(lane, changed, jump);
}

void Crossings::add_interlude(int lane, const Jump& tried, std::vector<double>& interludes) const {
  const Index first = std::ssize(interludes);
  interludes.resize(first + group_.size, std::numeric_limits<double>::quiet_NaN());
  for (const Index i : problem_.model.algebraic) {
    interludes[first + i] = nominal_.at(i, lane);
  }
  for (Index mode = 0; mode < group_.modes.count(); ++mode) {
    interludes.push_back(group_.modes.at(mode, lane));
  }
  for (const ModeChange& change : tried.changes) {
    interludes[first + group_.size + change.mode] = change.after;
  }
}

// So each action sees a consistent state, and so does the end of the solve.
bool Crossings::set_interludes(int lane, double before, Jump& jump,
                               const std::vector<double>& opening) {
  jump.interludes = opening;
  if (!problem_.model.has_constraints() || jump.joined.empty()) {
    return true;
  }
  nominal_.copy_from(course_.state());
  for (std::size_t k = 0; k < problem_.model.algebraic.size() && !opening.empty(); ++k) {
    const Index i = problem_.model.algebraic[k];
    nominal_.at(i, lane) = opening[i];
  }
  int event = jump.event;
  for (const int next : jump.joined) {
    Jump alone{.kind = Jump::Kind::event, .event = event, .selector = problem_.guard_of(event)};
    const Settlement settlement = try_settled_action(lane, before, alone, nominal_.data());
    if (settlement.status != ode::Status::ok) {
      course_.fail_to_settle(lane, settlement);
      return false;
    }
    add_interlude(lane, alone, jump.interludes);
    event = next;
  }
  return true;
}

void Crossings::follow_settling(int lane, const Settlement& settlement) {
  if (settlement.nominal.empty() || problem_.guard_count == 0) {
    return;
  }
  nominal_.write(lane, 0, settlement.nominal.data(), group_.size);
  guards_.evaluate(PerLane::all(course_.lanes[lane].t), nominal_.data(), nominal_guards_,
                   only(lane));
  for (Index guard = 0; guard < problem_.guard_count; ++guard) {
    const double nominal = guards_.margin(nominal_guards_, guard, lane);
    const double margin = guards_.margin(guards_.current, guard, lane);
    if (nominal >= 0 && margin < 0) {
      ease(lane, guard);
    } else if (nominal < 0 && margin >= 0 && guard >= problem_.switch_guard_count) {
      // It is still to fire, and the action may have turned the state away from it.
      guards_.slacks.at(guard, lane) = -2 * std::abs(guards_.current.at(guard, lane)) - strictness;
    }
  }
}

// A constraint's units are arbitrary, so its jump is judged by what meeting it again would do.
bool Crossings::account_for_settling(int lane, double span, const Rows& change) const {
  const std::vector<Index>& algebraic = problem_.model.algebraic;
  if (course_.lanes[lane].report.steps == 0) {  // There are no factors to tell by.
    return std::ranges::all_of(algebraic, [&](Index i) { return change.at(i, lane) == 0; });
  }
  const Stepper& stepper = *course_.walk.stepper;
  const Rows move(group_.size, group_.width);
  stepper.scheme().meet_constraints(change.data(), move.data());
  add_scaled(change.data(), 1 / (stepper.scheme().tableau.gamma * stepper.steps()[lane]),
             move.data(), move.size());
  for (const Index i : algebraic) {
    change.at(i, lane) = move.at(i, lane) / span;
  }
  return true;
}

void Crossings::ease(int lane, Index guard) {
  guards_.slacks.at(guard, lane) = 2 * std::abs(guards_.current.at(guard, lane));
  std::vector<Index>& eased = histories_[lane].eased;
  if (guard < problem_.switch_guard_count && std::ranges::find(eased, guard) == eased.end()) {
    eased.push_back(guard);
  }
}

void Crossings::hold_eased(int lane) {
  for (const Index guard : histories_[lane].eased) {
    const bool is_held = guards_.current.at(guard, lane) < 0 && !guards_.is_crossed(guard, lane);
    group_.held.at(guard, lane) = is_held ? 1 : 0;
  }
}

}  // namespace pullback::detail::integration
