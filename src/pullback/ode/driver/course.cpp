#include "pullback/ode/driver/course.h"

#include <utility>

namespace pullback::detail::integration {

Course::Course(Group& group, const Results& results, Path* paths)
    : group(group), walk(group, results), guards(group), running(group.occupied), paths_(paths) {
  if (paths == nullptr) {
    return;
  }
  const Trail::Terms terms = Trail::terms_for(group, group.size, *walk.stepper);
  for (int lane = 0; lane < group.width; ++lane) {
    Path& record = *path(lane);
    record.nodes.clear();
    record.nodes.reserve(is_running(lane) ? first_nodes : 0);
    record.jumps.clear();
    record.trail.begin(terms);
  }
}

[[gnu::flatten]] void Course::step(const Node* nodes, Mask stepping, Mask interpolated) {
  for (const int lane : lanes_of(stepping)) {
    const Node& node = nodes[lane];
    if (Path* record = path(lane)) {
      record->add_step(node);
      record->trail.keep(*walk.stepper, lane, node.is_cut());
    }
    lanes[lane].t = node.reached;
    lanes[lane].next_output = node.end_output;
  }
  walk.finish_steps(nodes, stepping, interpolated);
}

void Course::jump(int lane, double before, Jump jump) {
  const Progress& progress = lanes[lane];
  const ClockProgram& clock = group.system.clock();
  for (const ModeChange& change : jump.changes) {
    unscheduled |= !clock.timed.empty() && clock.reads_mode[change.mode] ? only(lane) : 0;
  }
  slopes_[lane].clear();
  add(lane, {before, progress.t, progress.t, progress.next_output, progress.next_output},
      std::move(jump));
}

void Course::report_outputs(int lane) {
  const Progress& progress = lanes[lane];
  std::int32_t end = progress.next_output;
  while (end < group.call.outputs() &&
         !progress.is_before(progress.t, progress.output_times[end])) {
    ++end;
  }
  if (end > progress.next_output) {
    add(lane, {progress.t, progress.t, progress.t, progress.next_output, end},
        {.kind = Jump::Kind::report, .offset = std::exchange(slopes_[lane], {})});
  }
}

void Course::note_slope(int lane, const Node& step) {
  if (paths_ != nullptr && walk.stepper->doubts_dense_output()) {
    const Rows slope = group.new_state();
    walk.stepper->interpolate_slope(PerLane::all(step.fraction(step.reached)), slope.data());
    slopes_[lane].resize(group.size);
    slope.read(lane, 0, slopes_[lane].data(), group.size);
  }
}

void Course::finish(int lane, ode::Status status, int event) {
  Progress& progress = lanes[lane];
  progress.report.status = static_cast<Index>(status);
  progress.report.event = event;
  running &= ~only(lane);
  // A path always ends in a jump, which a backsolve can start from.
  if (event >= 0 || status != ode::Status::ok) {
    const auto end =
        static_cast<std::int32_t>(event >= 0 ? group.call.outputs() : progress.next_output);
    add(lane, {progress.t, progress.t, progress.t, progress.next_output, end},
        {.kind = Jump::Kind::repeat});
  }
}

void Course::fail_in(int lane, FunctionRef<void()> work) {
  Parameters& parameters = group.parameters;
  if (group.call.model.raises) {
    parameters.errors[lane] = nullptr;
    parameters.explains = true;
    work();
    parameters.explains = false;
    lanes[lane].cause = parameters.errors[lane];
  }
  finish(lane, ode::Status::not_finite);
}

void Course::add(int lane, Node node, Jump jump) {
  Path* record = path(lane);
  node.jump = record != nullptr ? static_cast<std::int32_t>(record->jumps.size()) : 0;
  walk.jump(lane, node, jump, record != nullptr ? &record->trail : nullptr);
  lanes[lane].next_output = node.end_output;
  if (record != nullptr) {
    record->nodes.push_back(node);
    record->jumps.push_back(std::move(jump));
  }
}

}  // namespace pullback::detail::integration
