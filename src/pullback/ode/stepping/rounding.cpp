#include "pullback/ode/stepping/rounding.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pullback/core/scattered.h"

namespace pullback::detail::integration {

double epsilon_of(const Group& group) {
  return group.call.model.dtype == DType::float32 ? std::numeric_limits<float>::epsilon()
                                                  : std::numeric_limits<double>::epsilon();
}

Rows slope_roundings(Group& group, int lane, double t, const double* y, double roundings) {
  constexpr Index tries = 8;  // Any one may round as y itself does.
  const double nudge = roundings * epsilon_of(group);
  const auto slope_at = [&](const double* state) {
    Rows slope = group.new_state();
    group.run(FormKind::slope, {PerLane::all(t).values, group.modes.data(), state, slope.data()},
              only(lane));
    return slope;
  };
  const Rows slope = slope_at(y);
  const Rows nudged = group.new_state();
  Rows found = group.new_state();
  for (Index k = 0; k < tries; ++k) {
    nudged.copy_from(y);
    for (Index row = 0; row < nudged.count(); ++row) {
      nudged.at(row, lane) *= 1 + nudge * scattered(k * nudged.count() + row);
    }
    const Rows other = slope_at(nudged.data());
    for (Index row = 0; row < nudged.count(); ++row) {
      const double change = std::abs(other.at(row, lane) - slope.at(row, lane)) / roundings;
      found.at(row, lane) = std::max(found.at(row, lane), std::isfinite(change) ? change : 0);
    }
  }
  return found;
}

}  // namespace pullback::detail::integration
