#include <limits>

#include "pullback/ode/adjoint/sweeps.h"

namespace pullback::detail::integration {

void sweep_forward(const Call& call, const Paths& paths, const Results& results) {
  call.for_each_group([&](Index first, int width) {
    Group group(call, first, width);
    PathReplay walk(group, results);
    Stretch stretches[max_width];
    for (int lane = 0; lane < width && first + lane < call.count; ++lane) {
      if (!has(group.occupied, lane)) {
        results.fill(call, first + lane, 0, 0);
        continue;
      }
      const Path* path = paths[first + lane];
      const bool keeps = call.model.adjoint != ode::Adjoint::forward ||
                         keeps_its_digits(call, first + lane, *path);
      const Index outputs = keeps ? path->outputs() : 0;
      const double nan = std::numeric_limits<double>::quiet_NaN();
      results.fill(call, first + lane, outputs, nan);
      for (std::size_t block = 1; block < results.end_times.size() && outputs < call.outputs();
           ++block) {
        results.end_times[block][first + lane] = nan;
      }
      stretches[lane] = {path, 0, keeps ? std::ssize(path->nodes) : 0};
      walk.start(lane);
    }
    walk.replay(stretches, group.occupied);
  });
}

}  // namespace pullback::detail::integration
