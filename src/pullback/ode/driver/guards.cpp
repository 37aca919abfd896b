#include "pullback/ode/driver/guards.h"

#include <algorithm>

namespace pullback::detail::integration {

Guards::Guards(Group& group)
    : current(group.system.problem.guard_count, group.width),
      sides(current.count(), group.width),
      slacks(current.count(), group.width),
      group_(group),
      values_(new_values()),
      rates_(new_values()) {
  std::fill_n(sides.data(), group.system.problem.switch_guard_count * group.width, 1.0);
}

void Guards::evaluate(const PerLane& t, const double* y, const Rows& values, Mask lanes) {
  if (values.count() > 0) {
    group_.run(FormKind::guards, {t.values, group_.modes.data(), y, values.data()}, lanes);
  }
}

const Rows& Guards::evaluate(int lane, double t, const double* y) {
  evaluate(PerLane::all(t), y, values_, only(lane));
  return values_;
}

void Guards::refresh(int lane, double t, const double* y) {
  current.copy_from(evaluate(lane, t, y).data(), lane);
}

const Rows& Guards::rates(int lane, double t, const double* y) {
  group_.run(FormKind::guard_rates, {PerLane::all(t).values, group_.modes.data(), y, rates_.data()},
             only(lane));
  return rates_;
}

void Guards::read(const Rows& values, const std::vector<Index>& guards, int lane,
                  Sample& sample) const {
  sample.margins.resize(guards.size());
  for (std::size_t i = 0; i < guards.size(); ++i) {
    sample.margins[i] = margin(values, guards[i], lane);
  }
}

}  // namespace pullback::detail::integration
