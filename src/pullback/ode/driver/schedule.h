// The times, known ahead, at which a member's steps must end.
#pragma once

#include <optional>
#include <vector>

#include "pullback/ode/driver/member_progress.h"

namespace pullback::detail::integration {

class Schedule {
 public:
  // A scheduled event, or a stop if `event` is -1.
  struct Appointment {
    double t = 0;
    int event = -1;
    Index index = 0;
  };

  Schedule() = default;
  Schedule(const Call& call, Index member, const Progress& progress);

  // The next appointment if its time has come, or else null.
  const Appointment* take_due(const Progress& progress);
  // The first of the next appointment, the alarm and the end of the span.
  [[nodiscard]] double limit(const Progress& progress) const;

  std::optional<Bracket> alarm;  // The next crossing of a guard in time.

 private:
  std::vector<Appointment> appointments_;
  std::size_t next_ = 0;
};

}  // namespace pullback::detail::integration
