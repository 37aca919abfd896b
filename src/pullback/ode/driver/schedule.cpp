#include "pullback/ode/driver/schedule.h"

#include <algorithm>

namespace pullback::detail::integration {

Schedule::Schedule(const Call& call, Index member, const Progress& progress) {
  const auto add = [&](const MemberArray& times, int event) {
    for (Index index = 0; index < times.size(); ++index) {
      const double t = times.of(member)[index];
      if (std::isfinite(t) && !progress.is_before(t, progress.t) &&
          !progress.is_before(progress.last, t)) {
        appointments_.push_back({t, event, index});
      }
    }
  };
  add(call.given[stop_times], -1);
  for (int event = 0; event < std::ssize(call.model.events); ++event) {
    if (const int source = call.model.events[event].times; source >= 0) {
      add(call.terms[source], event);
    }
  }
  std::stable_sort(appointments_.begin(), appointments_.end(),
                   [&](const auto& a, const auto& b) { return progress.is_before(a.t, b.t); });
}

const Schedule::Appointment* Schedule::take_due(const Progress& progress) {
  const bool is_due = next_ < appointments_.size() && progress.has_reached(appointments_[next_].t);
  return is_due ? &appointments_[next_++] : nullptr;
}

double Schedule::limit(const Progress& progress) const {
  const double end = alarm ? alarm->inside : progress.last;
  const bool is_sooner =
      next_ < appointments_.size() && progress.is_before(appointments_[next_].t, end);
  return is_sooner ? appointments_[next_].t : end;
}

}  // namespace pullback::detail::integration
