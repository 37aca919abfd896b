#include "pullback/ode/driver/constraints.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pullback/root/sparse_newton.h"

namespace pullback::detail::integration {
namespace {

using newton::Vector;

constexpr std::int64_t most_steps = 200;
// Each round solves under fixed modes, and then decides them again.
constexpr int most_rounds = 50;
constexpr double slight_move = 100;  // In tolerances.
// Of a state. So small a move gains nothing, and could undo the crossing of a switch.
constexpr double rounding_move = 1e3 * std::numeric_limits<double>::epsilon();

// The constraints of one lane under the group's modes, in its algebraic states.
class Constraints final : public newton::SparseEquations {
 public:
  Constraints(Group& group, int lane, double t, const double* y)
      : state(group.new_state()),
        epsilon(group.call.model.dtype == DType::float32 ? std::numeric_limits<float>::epsilon()
                                                         : std::numeric_limits<double>::epsilon()),
        group_(group),
        algebraic_(group.call.model.algebraic),
        jacobian_(group.system.problem.jacobian()),
        lane_(lane),
        t_(PerLane::all(t)),
        slope_(group.new_state()),
        entries_(jacobian_.pattern().size(), group.width) {
    state.copy_from(y);
  }

  [[nodiscard]] Vector unknowns() const { return picked(state, algebraic_); }
  void set(const Vector& x) const {
    for (std::size_t k = 0; k < x.size(); ++k) {
      state.at(algebraic_[k], lane_) = x[k];
    }
  }

  Vector residuals(const Vector& x) override {
    set(x);
    run(FormKind::slope, slope_);
    return picked(slope_, algebraic_);
  }

  Linearisation linearise(const Vector& x) override {
    Linearisation result{residuals(x)};
    run(FormKind::jacobian, entries_);
    result.slopes = picked(entries_, jacobian_.constraint_entries);
    const sparse::Pattern& pattern = jacobian_.pattern();
    for (const Index row : algebraic_) {
      double& noise = result.noise.emplace_back();
      for (Index entry = pattern.starts[row]; entry < pattern.starts[row + 1]; ++entry) {
        const double term = entries_.at(entry, lane_) * state.at(pattern.columns[entry], lane_);
        noise += std::isfinite(term) ? 4 * epsilon * std::abs(term) : 0;
      }
    }
    return result;
  }

  [[nodiscard]] Vector confined(Vector x) const override { return x; }

  const Rows state;
  const double epsilon;

 private:
  void run(FormKind kind, const Rows& result) {
    group_.run(kind, {t_.values, group_.modes.data(), state.data(), result.data()}, only(lane_));
  }

  [[nodiscard]] Vector picked(const Rows& rows, const std::vector<Index>& which) const {
    Vector numbers;
    for (const Index row : which) {
      numbers.push_back(rows.at(row, lane_));
    }
    return numbers;
  }

  Group& group_;
  const std::vector<Index>& algebraic_;
  const JacobianPattern& jacobian_;
  int lane_;
  PerLane t_;
  Rows slope_;
  Rows entries_;
};

ode::Status status_of(newton::Status status) {
  return status == newton::found        ? ode::Status::ok
         : status == newton::singular   ? ode::Status::high_index
         : status == newton::not_finite ? ode::Status::not_finite
                                        : ode::Status::inconsistent;
}

// Gives the lane the modes that are right at y, but for those that are `held`. Returns whether any
// has changed.
bool decide_again(Group& group, int lane, double t, const double* y,
                  const std::vector<ModeChange>& held) {
  const Rows& decided = group.decide(PerLane::all(t), y, only(lane));
  for (const ModeChange& change : held) {
    decided.at(change.mode, lane) = change.after;
  }
  bool has_changed = false;
  for (Index mode = 0; mode < decided.count(); ++mode) {
    has_changed |=
        std::exchange(group.modes.at(mode, lane), decided.at(mode, lane)) != decided.at(mode, lane);
  }
  return has_changed;
}

// A switch that has been crossed stays so, or its error could carry the state straight back. One
// that is still to flip at this instant waits for a jump of its own.
std::vector<ModeChange> held_at_switch(Group& group, int lane, double t, const double* y,
                                       std::vector<ModeChange> held) {
  const Rows& decided = group.decide(PerLane::all(t), y, only(lane));
  for (Index mode = 0; mode < decided.count(); ++mode) {
    if (const double own = group.modes.at(mode, lane); decided.at(mode, lane) != own) {
      held.push_back({mode, own, own});
    }
  }
  return held;
}

// Takes back the moves from `y` that the errors of the last step account for.
void undo_slight_moves(const Group& group, const Tolerance& tolerance, int lane, const double* y,
                       const Rows& settled) {
  for (const Index i : group.call.model.algebraic) {
    const double given = y[i * group.width + lane];
    if (std::abs(settled.at(i, lane) - given) <= slight_move * tolerance.of_last_step(i, lane)) {
      settled.at(i, lane) = given;
    }
  }
}

std::vector<ModeChange> changes_since(const Rows& before, const Rows& modes, int lane) {
  std::vector<ModeChange> changes;
  for (Index mode = 0; mode < before.count(); ++mode) {
    if (before.at(mode, lane) != modes.at(mode, lane)) {
      changes.push_back({mode, before.at(mode, lane), modes.at(mode, lane)});
    }
  }
  return changes;
}

}  // namespace

Settlement settle(PathReplay& walk, const Tolerance& tolerance, int lane, double t, const double* y,
                  Jump& jump) {
  Group& group = walk.group;
  const std::vector<Index>& algebraic = group.call.model.algebraic;
  const double rtol = group.call.given[controls].of(group.members[lane])[relative_tolerance];
  const bool is_switch = jump.kind == Jump::Kind::flip || jump.kind == Jump::Kind::cross;
  const Rows before(group.modes.count(), group.width);
  before.copy_from(group.modes.data());
  walk.change_modes(lane, jump, true);
  const std::vector<ModeChange> held =
      is_switch ? held_at_switch(group, lane, t, y, jump.changes) : std::vector<ModeChange>();

  const Rows nominal = group.new_state();
  Constraints constraints(group, lane, t, y);
  newton::SparseSettings settings{most_steps, constraints.epsilon, constraints.epsilon, rtol};
  for (const Index i : algebraic) {
    settings.least_sizes.push_back(
        std::max(tolerance.least_size(i, lane), rtol * std::abs(constraints.state.at(i, lane))));
  }
  Settlement settlement;
  for (int round = 0; settlement.status == ode::Status::ok; ++round) {
    const Vector start = constraints.unknowns();
    const newton::SparseOutcome outcome =
        search_sparsely(constraints, group.system.problem.jacobian().constraints, settings, start);
    constraints.set(outcome.x);
    settlement.status = round < most_rounds ? status_of(outcome.status) : ode::Status::inconsistent;
    settlement.culprit = outcome.culprit < 0 ? -1 : algebraic[outcome.culprit];
    bool is_slight = true;
    for (std::size_t k = 0; k < start.size(); ++k) {
      const double size = std::max(std::abs(start[k]), tolerance.size(algebraic[k], lane));
      is_slight = is_slight && std::abs(outcome.x[k] - start[k]) <= slight_move * rtol * size;
    }
    settlement.is_slight = is_slight && round == 0;
    nominal.copy_from(constraints.state.data());
    undo_slight_moves(group, tolerance, lane, y, nominal);
    if ((is_slight && round > 0) || !decide_again(group, lane, t, nominal.data(), held)) {
      break;
    }
  }

  jump.changes = changes_since(before, group.modes, lane);
  group.modes.copy_from(before.data());
  jump.settling.assign(group.size, std::numeric_limits<double>::quiet_NaN());
  for (const Index i : algebraic) {
    const double given = y[i * group.width + lane];
    const double settled = constraints.state.at(i, lane);
    const bool stays = is_switch && std::abs(settled - given) <= rounding_move * std::abs(given);
    jump.settling[i] = stays ? given : settled;
  }
  settlement.nominal.resize(group.size);
  nominal.read(lane, 0, settlement.nominal.data(), group.size);
  return settlement;
}

}  // namespace pullback::detail::integration
