#include "pullback/ode/stepping/group.h"

#include <algorithm>

namespace pullback::detail::integration {

Group::Group(const Call& call, Index first, int width)
    : call(call),
      system(call.system()),
      width(width),
      size(system.problem.size),
      parameters(system.layout, call.terms, assign_members(first), width),
      modes(system.problem.mode_count, width),
      held(system.problem.guard_count, width),
      decided_(system.problem.mode_count, width) {}

const Index* Group::assign_members(Index first) {
  for (int lane = 0; lane < width; ++lane) {
    members[lane] = std::min(first + lane, call.count - 1);
    times[lane] = call.terms[output_times].of(members[lane]);
    if (first + lane < call.count && *call.given[is_active].of<bool>(members[lane])) {
      occupied |= only(lane);
    }
  }
  return members;
}

const Rows& Group::decide(const PerLane& t, const double* y, Mask lanes) {
  if (modes.count() > 0) {
    run(FormKind::decide, {t.values, modes.data(), y, held.data(), decided_.data()}, lanes);
  }
  return decided_;
}

const double* Group::unfrozen_modes(const PerLane& t, const double* y, Mask lanes) {
  decide(t, y, lanes);
  for (int lane = 0; lane < width; ++lane) {
    if (!has(lanes, lane)) {
      decided_.copy_from(modes.data(), lane);
    }
  }
  return decided_.data();
}

}  // namespace pullback::detail::integration
