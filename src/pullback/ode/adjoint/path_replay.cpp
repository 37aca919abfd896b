#include "pullback/ode/adjoint/path_replay.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pullback::detail::integration {

void Results::fill(const Call& call, Index member, Index first, double value) const {
  const Index size = call.terms[start_state].size();
  for (double* block : ys) {
    double* outputs = block + member * call.outputs() * size;
    std::fill(outputs + first * size, outputs + call.outputs() * size, value);
  }
}

PathReplay::PathReplay(Group& group, Results results)
    : group(group),
      stepper(std::make_unique<Stepper>(group)),
      jumps(group),
      shifts(group.system.derivative.moves(output_times)),
      results_(std::move(results)),
      scratch_(group.new_state()),
      slope_(shifts ? group.new_state() : Rows()) {}

void PathReplay::start(int lane) {
  scratch_.clear();
  for (int block = 0; block < group.system.derivative.blocks(); ++block) {
    if (const double* given = group.term(start_state, block, lane)) {
      scratch_.write(lane, block * group.size, given, group.size);
    }
  }
  stepper->set_state(lane, scratch_.data());
  group.modes.fill(lane, 0);
}

void PathReplay::finish_steps(const Node* nodes, Mask lanes, Mask interpolated) {
  Mask giving = 0;
  Mask cut = 0;
  PerLane reached;
  for (const int lane : lanes_of(interpolated)) {
    giving |= only_if(nodes[lane].has_outputs(), lane);
    if (nodes[lane].is_cut()) {
      cut |= only(lane);
      reached.set(lane, group.width, nodes[lane].cut);
    }
  }
  give_outputs(nodes, results_.ys.empty() ? 0 : giving);
  if (cut != 0) {
    stepper->scheme().interpolate(reached, scratch_.data());
  }
  for (const int lane : lanes_of(cut)) {
    stepper->set_state(lane, scratch_.data());
  }
  stepper->scheme().advance(lanes & ~cut);
  if (group.system.problem.guard_count > 0) {
    flush_vanished(lanes);
  }
}

// A guard on a state that underflows would go back and forth with its rounding.
void PathReplay::flush_vanished(Mask lanes) {
  constexpr double vanished = 1e-250;
  double* state = stepper->state();
  if (!has_tiny(state, vanished, group.size * group.width)) {
    return;
  }
  for (const int lane : lanes_of(lanes)) {
    for (Index at = lane; at < group.size * group.width; at += group.width) {
      if (state[at] != 0 && std::abs(state[at]) < vanished) {
        state[at] = 0;
        stepper->restart(lane);
      }
    }
  }
}

// The first output of every lane's step together, then the second, and so on.
void PathReplay::give_outputs(const Node* nodes, Mask lanes) {
  for (Index rank = 0; lanes != 0; ++rank) {
    PerLane fractions;
    for (const int lane : lanes_of(lanes)) {
      const Node& node = nodes[lane];
      fractions.set(lane, group.width, node.fraction(group.times[lane][node.first_output + rank]));
    }
    stepper->scheme().interpolate(fractions, scratch_.data(),
                                  shifts ? scratch_.count() : std::ssize(results_.ys) * group.size);
    for (const int lane : lanes_of(lanes)) {
      const Index output = nodes[lane].first_output + rank;
      write(lane, output, scratch_.data(), shifts && prepare_shift(lane, nodes[lane], output));
      lanes &= ~only_if(output + 1 == nodes[lane].end_output, lane);
    }
  }
}

void PathReplay::jump(int lane, const Node& node, const Jump& jump, Checkpoints* trail) {
  if (trail != nullptr) {
    trail->keep(*stepper, lane, true);
  }
  if (jumps.prepare(lane, node, jump)) {
    jumps.forward(stepper->state());
    stepper->set_state(lane, jumps.state.data());
    if (jump.stops) {
      for (std::size_t block = 0; block < results_.end_times.size(); ++block) {
        results_.end_times[block][group.members[lane]] = jumps.time.at(block, lane);
      }
    }
  }
  change_modes(lane, jump, true);
  stepper->restart(lane);
  for (Index output = node.first_output; output < node.end_output && !results_.ys.empty();
       ++output) {
    write(lane, output, stepper->state(), prepare_shift(lane, jump, output));
  }
}

void PathReplay::replay(Stretch* stretches, Mask lanes) {
  Node nodes[max_width];
  while (lanes != 0) {
    group.poll_interrupt();
    Mask stiff = 0;
    for (const int lane : lanes_of(lanes)) {
      auto& [path, next, end, trail] = stretches[lane];
      for (; next < end && !path->nodes[next].is_step(); ++next) {
        jump(lane, path->nodes[next], path->jumps[path->nodes[next].jump], trail);
      }
      lanes &= ~only_if(next == end, lane);
      stiff |= only_if(next < end && path->nodes[next].is_stiff, lane);
    }
    if (lanes == 0) {
      return;
    }
    const Mask round = stepper->begin_round(lanes, stiff, /*stiff_first=*/false);
    Mask interpolated = 0;
    for (const int lane : lanes_of(round)) {
      nodes[lane] = stretches[lane].path->nodes[stretches[lane].begin++];
      begin_step(lane, nodes[lane]);
      interpolated |= only_if(nodes[lane].is_interpolated(), lane);
    }
    stepper->scheme().attempt(round);
    stepper->scheme().complete(interpolated);
    for (const int lane : lanes_of(round)) {
      if (Checkpoints* trail = stretches[lane].trail) {
        trail->keep(*stepper, lane, nodes[lane].is_cut());
      }
    }
    finish_steps(nodes, round, interpolated);
  }
}

void PathReplay::change_modes(int lane, const Jump& jump, bool forward) {
  for (const ModeChange& change : jump.changes) {
    group.modes.at(change.mode, lane) = forward ? change.after : change.before;
  }
}

bool PathReplay::prepare_shift(int lane, const Node& node, Index output) {
  if (!shifts || !stepper->scheme().doubts_dense_output()) {
    return jumps.prepare_shift(lane, output, nullptr, 0);
  }
  stepper->scheme().interpolate_slope(PerLane::all(node.fraction(group.times[lane][output])),
                                      slope_.data());
  return jumps.prepare_shift(lane, output, slope_.data() + lane, group.width);
}

bool PathReplay::prepare_shift(int lane, const Jump& jump, Index output) {
  return jump.kind == Jump::Kind::report &&
         jumps.prepare_shift(lane, output, jump.offset.empty() ? nullptr : jump.offset.data(), 1);
}

void PathReplay::write(int lane, Index output, const double* y, bool shifted) {
  if (shifted) {
    jumps.forward(y);
    y = jumps.state.data();
  }
  const Index size = group.size;
  const Index place = (group.members[lane] * group.call.outputs() + output) * size;
  for (double* block : results_.ys) {
    copy_strided(block + place, 1, y + lane, group.width, size);
    y += size * group.width;
  }
}

}  // namespace pullback::detail::integration
