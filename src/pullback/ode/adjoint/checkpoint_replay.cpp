#include "pullback/ode/adjoint/checkpoint_replay.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "pullback/ode/stepping/rounding.h"

namespace pullback::detail::integration {
namespace {

// In tolerances. Errors add up from step to step, so a longer path may drift by one for each.
constexpr double least_allowed_drift = 100;
// No tolerance is less than this many times what the rounding errors of f add in a step. Those are
// looked at every so many steps, and whenever a state seems to drift.
constexpr double roundings = 8;
constexpr Index steps_between_roundings = 32;

}  // namespace

CheckpointReplay::CheckpointReplay(PathReplay& walk, const Path* const* paths, Index* ends,
                                   Mask lanes)
    : walk_(walk),
      stepper_(*walk.stepper),
      paths_(paths),
      is_backsolve_(walk.group.call.model.adjoint == ode::Adjoint::backsolve) {
  const Group& group = walk.group;
  const Index rows = group.system.rows;
  // The path's own trail holds y alone.
  const bool has_tangents = group.system.derivative.order > 0;
  Stretch stretches[max_width];
  for (const int lane : lanes_of(lanes)) {
    const Path& path = *paths[lane];
    while (is_backsolve_ && path.nodes[ends[lane] - 1].is_step()) {
      ++ends[lane];
    }
    window_trails_[lane].begin({rows, stepper_.frame_vectors()});
    trails_[lane] = has_tangents ? &own_trails_[lane] : &path.trail;
    if (has_tangents) {
      own_trails_[lane].begin(Checkpoints::terms_for(group, rows, stepper_));
      stretches[lane] = {&path, 0, ends[lane], &own_trails_[lane]};
      walk.start(lane);
      continue;
    }
    for (Index node = 0; node < ends[lane] && group.modes.count() > 0; ++node) {
      if (!path.nodes[node].is_step()) {
        walk.change_modes(lane, path.jumps[path.nodes[node].jump], true);
      }
    }
  }
  walk.replay(stretches, has_tangents ? lanes : 0);
  if (is_backsolve_) {
    later_state_ = group.new_state();
    peaks_ = Rows(group.size, group.width);
  }
}

void CheckpointReplay::open(const Index* ends, Mask lanes) {
  if (is_backsolve_) {
    solve_backward(ends, lanes);
  }
  Stretch stretches[max_width];
  Mask replayed = 0;
  Index longest = 0;
  for (const int lane : lanes_of(lanes)) {
    if (trails_[lane]->is_complete()) {
      continue;
    }
    const Index begin = is_backsolve_ ? ends[lane] - 1 : rewind(lane, ends[lane]);
    windows[lane] = {&window_trails_[lane], begin, begin};
    longest = std::max(longest, ends[lane] - begin);
    window_trails_[lane].clear();
    stretches[lane] = {paths_[lane], begin, ends[lane], &window_trails_[lane]};
    replayed |= only(lane);
  }
  // A lane that has all its frames keeps pace with the others, which would else wait for it.
  for (const int lane : lanes_of(lanes & ~replayed)) {
    windows[lane] = {trails_[lane], 0,
                     replayed == 0 ? 0 : std::max<Index>(ends[lane] - longest, 0)};
  }
  walk_.replay(stretches, replayed);
  for (const int lane : lanes_of(is_backsolve_ ? lanes : 0)) {
    check_drift(lane, ends[lane] - 1);
    later_state_.write(lane, 0, window_trails_[lane].frame(0), later_state_.count());
    has_later_state_ |= only(lane);
  }
}

Index CheckpointReplay::rewind(int lane, Index end) {
  const Path& path = *paths_[lane];
  const Checkpoints::Checkpoint checkpoint = trails_[lane]->checkpoint(end - 1);
  for (Index node = end - 1; node >= checkpoint.node; --node) {
    if (!path.nodes[node].is_step()) {
      walk_.change_modes(lane, path.jumps[path.nodes[node].jump], false);
    }
  }
  stepper_.load(lane, checkpoint.state, walk_.group.system.rows);
  return checkpoint.node;
}

void CheckpointReplay::solve_backward(const Index* ends, Mask lanes) {
  Mask stepping = 0;
  for (const int lane : lanes_of(lanes)) {
    Node node = paths_[lane]->nodes[ends[lane] - 1];
    if (!node.is_step() || node.is_cut()) {
      rewind(lane, ends[lane]);
      continue;
    }
    std::swap(node.start.t, node.end);
    node.start.excess = 0;
    node.length = -node.length;
    stepper_.set_state(lane, later_state_.data());
    walk_.begin_step(lane, node);
    stepping |= only(lane);
  }
  if (stepping != 0) {  // A backsolve keeps to one method.
    stepper_.scheme().attempt(stepping);
  }
  for (const int lane : lanes_of(stepping)) {
    stepper_.set_state(lane, stepper_.scheme().proposal());
  }
}

// The stepper has just run `node` forward, and should have come to where the sweep has been.
void CheckpointReplay::check_drift(int lane, Index node) {
  Group& group = walk_.group;
  const Index member = group.members[lane];
  const double rtol = group.call.given[controls].of(member)[relative_tolerance];
  const double* atol = group.call.given[absolute_tolerance].of(member);
  const double allowed = std::max<double>(least_allowed_drift, paths_[lane]->nodes.size());
  const auto state = [&](Index i) { return stepper_.state()[i * group.width + lane]; };
  const auto drift_of = [&](Index i) {
    return has(has_later_state_, lane) ? std::abs(state(i) - later_state_.at(i, lane)) : 0;
  };
  const auto has_drifted = [&](Index i) {
    return !(drift_of(i) <= allowed * (atol[i] + rtol * peaks_.at(i, lane)));
  };
  const auto rows = std::views::iota(Index{0}, group.size);
  for (const Index i : rows) {
    peaks_.at(i, lane) = std::max(peaks_.at(i, lane), std::abs(state(i)));
  }
  if (const Node& step = paths_[lane]->nodes[node];
      step.is_step() &&
      (node % steps_between_roundings == 1 || std::ranges::any_of(rows, has_drifted))) {
    const Rows noise =
        slope_roundings(group, lane, step.time_at(step.cut), stepper_.state(), roundings);
    for (const Index i : rows) {
      const double least = roundings * std::abs(step.length) * noise.at(i, lane) / rtol;
      peaks_.at(i, lane) = std::max(peaks_.at(i, lane), least);
    }
  }
  for (const Index i : rows) {
    if (has_drifted(i)) {
      const std::string name = group.call.name_of(member);
      throw SolveError("ode.solve: the backsolve", name.empty() ? "" : " of ", name,
                       " has drifted from the forward solution by ", drift_of(i),
                       " at t = ", paths_[lane]->nodes[node].end,
                       ", so its gradient would be wrong. The ",
                       "system is unstable backward in time: use adjoint=\"discrete\".");
    }
  }
}

}  // namespace pullback::detail::integration
