#include "pullback/ode/sweeps/walk.h"

#include <algorithm>
#include <utility>

#include "pullback/core/host.h"

namespace pullback::detail::integration {

void Results::fill(const Call& call, Index member, Index first, double value) const {
  const Index size = call.terms[start_state].size();
  for (double* block : ys) {
    double* outputs = block + member * call.outputs() * size;
    std::fill(outputs + first * size, outputs + call.outputs() * size, value);
  }
}

Walk::Walk(Group& group, Results results)
    : group(group),
      stepper(make_stepper(group)),
      jumps(group),
      shifts(group.system.derivative.moves(output_times)),
      results_(std::move(results)),
      scratch_(group.new_state()),
      slope_(shifts ? group.new_state() : Rows()) {}

void Walk::start(int lane) {
  scratch_.clear();
  for (int block = 0; block < group.system.derivative.blocks(); ++block) {
    if (const double* given = group.term(start_state, block, lane)) {
      scratch_.write(lane, block * group.size, given, group.size);
    }
  }
  stepper->set_state(lane, scratch_.data());
  group.modes.fill(lane, 0);
}

void Walk::begin_step(int lane, const Node& node) {
  stepper->set_step(lane, node.start, node.end);
  if (node.unfrozen || has(group.unfrozen, lane)) {
    group.unfrozen = node.unfrozen ? group.unfrozen | only(lane) : group.unfrozen & ~only(lane);
    stepper->restart(lane);
  }
}

void Walk::finish_step(int lane, const Node& node, Trail* trail) {
  if (trail != nullptr) {
    trail->keep(*stepper, lane, node.is_cut());
  }
  for (Index output = node.first_output; output < node.end_output && !results_.ys.empty();
       ++output) {
    stepper->interpolate(node.fraction(group.term(output_times, 0, lane)[output]), scratch_.data());
    write(lane, output, scratch_.data(), prepare_shift(lane, node, output));
  }
  if (node.is_cut()) {
    stepper->interpolate(node.fraction(node.reached), scratch_.data());
    stepper->set_state(lane, scratch_.data());
  }
}

void Walk::jump(int lane, const Node& node, const Jump& jump, Trail* trail) {
  if (trail != nullptr) {
    trail->keep(*stepper, lane, true);
  }
  if (jumps.prepare(lane, node, jump)) {
    jumps.forward(stepper->state());
    stepper->set_state(lane, jumps.state.data());
    if (jump.kind == Jump::Kind::event && !group.call.model.events[jump.event].action) {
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

void Walk::replay(Stretch* stretches, Mask lanes) {
  while (lanes != 0) {
    host::poll_interrupt();
    Mask interpolated = 0;
    Mask whole = 0;
    for (const int lane : lanes_of(lanes)) {
      auto& [path, next, end, trail] = stretches[lane];
      for (; next < end && !path->nodes[next].is_step(); ++next) {
        jump(lane, path->nodes[next], path->jumps[path->nodes[next].jump], trail);
      }
      if (next == end) {
        lanes &= ~only(lane);
        continue;
      }
      const Node& node = path->nodes[next];
      begin_step(lane, node);
      interpolated |= is_interpolated(node) ? only(lane) : 0;
      whole |= node.is_cut() ? 0 : only(lane);
    }
    if (lanes == 0) {
      return;
    }
    stepper->attempt(lanes);
    stepper->complete(interpolated);
    for (const int lane : lanes_of(lanes)) {
      Stretch& stretch = stretches[lane];
      finish_step(lane, stretch.path->nodes[stretch.begin++], stretch.trail);
    }
    stepper->advance(whole);
  }
}

void Walk::change_modes(int lane, const Jump& jump, bool forward) {
  for (const ModeChange& change : jump.changes) {
    group.modes.at(change.mode, lane) = forward ? change.after : change.before;
  }
}

bool Walk::prepare_shift(int lane, const Node& node, Index output) {
  if (!shifts || !stepper->doubts_dense_output()) {
    return jumps.prepare_shift(lane, output, nullptr, 0);
  }
  stepper->interpolate_slope(node.fraction(group.term(output_times, 0, lane)[output]),
                             slope_.data());
  return jumps.prepare_shift(lane, output, slope_.data() + lane, group.width);
}

bool Walk::prepare_shift(int lane, const Jump& jump, Index output) {
  return jump.kind == Jump::Kind::report &&
         jumps.prepare_shift(lane, output, jump.offset.empty() ? nullptr : jump.offset.data(), 1);
}

void Walk::write(int lane, Index output, const double* y, bool shifted) {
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
