#include "pullback/ode/driver/guards.h"

#include <algorithm>
#include <limits>

namespace pullback::detail::integration {

Guards::Guards(Group& group)
    : current(group.system.problem.guard_count, group.width),
      sides(current.count(), group.width),
      slacks(current.count(), group.width),
      group_(group),
      undefined_(new_values()),
      values_(new_values()),
      rates_(new_values()),
      correction_(current.count() > 0 ? group.size : 0, group.width) {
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

const Rows& Guards::rates(int lane, double t, const double* y,
                          const std::vector<double>& correction) {
  correction_.clear();
  correction_.write(lane, 0, correction.data(), std::ssize(correction));
  group_.run(FormKind::guard_rates,
             {PerLane::all(t).values, group_.modes.data(), y, correction_.data(), rates_.data()},
             only(lane));
  return rates_;
}

void Guards::accept_undefined(Mask lanes) {
  for_each_pack(current.count() > 0 ? group_.width : 0, [&](auto pack) {
    const auto is_chosen = pack.is_in(lanes);
    for (Index guard = 0; guard < current.count(); ++guard) {
      const auto counts_as = is_nan(pack.load(current.row(guard)))
                                 ? pack.all(std::numeric_limits<double>::infinity())
                                 : pack.all(std::numeric_limits<double>::quiet_NaN());
      pack.store(undefined_.row(guard), is_chosen ? counts_as : pack.load(undefined_.row(guard)));
    }
  });
}

void Guards::give_up(Index guard, double t) const {
  throw SolveError("ode.solve: cannot tell whether the condition at ",
                   group_.system.problem.line_of(guard), " changes near t = ", t,
                   ", since its two sides stay almost equal. Simplify it.");
}

void Guards::read(const Rows& values, const std::vector<Index>& guards, int lane,
                  Sample& sample) const {
  sample.margins.resize(guards.size());
  for (std::size_t i = 0; i < guards.size(); ++i) {
    sample.margins[i] = margin(values, guards[i], lane);
  }
}

}  // namespace pullback::detail::integration
