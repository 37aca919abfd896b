// The state at new times, from the steps that a solve has recorded.
#include <algorithm>
#include <utility>

#include "pullback/ode/adjoint/sweeps.h"

namespace pullback::detail::integration {
namespace {

// Brings one lane to the starts of nodes of its path, in order.
class Seeker {
 public:
  Seeker(PathReplay& walk, const Path& path, int lane) : walk_(walk), path_(path), lane_(lane) {}

  void go_to(Index node) {
    const Checkpoints& trail = path_.trail;
    const Checkpoints::Checkpoint kept = trail.is_complete()
                                             ? Checkpoints::Checkpoint{node, trail.frame(node)}
                                             : trail.checkpoint(node);
    if (kept.node >= at_) {
      for (; at_ < kept.node && walk_.group.modes.count() > 0; ++at_) {
        if (!path_.nodes[at_].is_step()) {
          walk_.change_modes(lane_, path_.jumps[path_.nodes[at_].jump], true);
        }
      }
      at_ = kept.node;
      walk_.stepper->load(lane_, kept.state, walk_.group.size);
    }
    Stretch stretches[max_width];
    stretches[lane_] = {&path_, at_, node};
    walk_.replay(stretches, only(lane_));
    at_ = node;
  }

 private:
  PathReplay& walk_;
  const Path& path_;
  int lane_;
  Index at_ = 0;
};

void interpolate_lane(PathReplay& walk, const Path& path, int lane, double* outputs) {
  const Group& group = walk.group;
  Stepper& stepper = *walk.stepper;
  const double direction = path.nodes.back().end < path.nodes.front().end ? -1 : 1;
  const Rows y = group.new_state();
  Seeker seeker(walk, path, lane);
  Index attempted = -1;
  for (Index output = 0; output + 1 < group.call.outputs(); ++output) {
    const double t = group.times[lane][output];
    const auto ends_by_then = [&](const Node& node) {
      const double end = node.is_cut() ? node.start.after(node.cut * node.length).t : node.end;
      return direction * end <= direction * t;
    };
    const auto node = std::partition_point(path.nodes.begin(), path.nodes.end() - 1, ends_by_then);
    if (const Index place = node - path.nodes.begin(); std::exchange(attempted, place) != place) {
      walk.group.poll_interrupt();
      seeker.go_to(place);
      if (node->is_step()) {
        stepper.begin_round(only(lane), only_if(node->is_stiff, lane), /*stiff_first=*/false);
        walk.begin_step(lane, *node);
        stepper.scheme().attempt(only(lane));
        stepper.scheme().complete(only(lane));
      }
    }
    if (node->is_step()) {
      stepper.scheme().interpolate(PerLane::all(node->fraction(t)), y.data());
    }
    copy_strided(outputs + output * group.size, 1,
                 (node->is_step() ? y.data() : stepper.state()) + lane, group.width, group.size);
  }
}

// Whether an output would come before an event, which the path does not show.
bool has_trough(const Call& call, Index member) {
  const double* first = call.terms[output_times].of(member);
  const double* last = first + call.outputs() - 1;
  return std::ranges::any_of(call.model.events, [&](const TracedEvent& event) {
    const MemberArray& times = call.terms[std::max(event.times, 0)];
    return event.follows_outputs && std::find_first_of(first, last, times.of(member),
                                                       times.of(member) + times.size()) != last;
  });
}

}  // namespace

bool interpolate_paths(const Call& call, const Paths& paths, double* ys) {
  for (Index member = 0; member < call.count; ++member) {
    const Path* path = paths[member];
    if (path != nullptr && (!path->nodes.back().has_outputs() || has_trough(call, member))) {
      return false;
    }
  }
  call.for_each_group([&](Index first, int width) {
    Group group(call, first, width);
    PathReplay walk(group, {});
    for (const int lane : lanes_of(group.occupied)) {
      interpolate_lane(walk, *paths[first + lane], lane,
                       ys + (first + lane) * call.outputs() * group.size);
    }
  });
  return true;
}

}  // namespace pullback::detail::integration
