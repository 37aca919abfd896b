// Whether time alone will set a state that is at rest in motion again.
//
// With the state held, the time to come is cut into stretches. In each of them bounds show that no
// guard is crossed unseen, and that f either stays as it is or is tame, as in `pulses.h`. So the
// samples of a stretch see all that happens in it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pullback/ode/driver/pulses.h"

namespace pullback::detail::integration {

class Future {
 public:
  enum class Outlook : std::uint8_t { quiet, active, undecided };

  explicit Future(MemberProgress& course);

  // `has_slope` says whether some row's slope at a time is more than `negligible`.
  Outlook survey(int lane, const std::vector<double>& negligible,
                 FunctionRef<bool(double)> has_slope);

 private:
  [[nodiscard]] bool crosses_guard(int lane, double t);
  [[nodiscard]] bool guards_are_decided(int lane, double from, double to);
  [[nodiscard]] bool keeps_slope(int lane, double from, double to,
                                 const std::vector<double>& negligible);

  MemberProgress& course_;
  Group& group_;
  const GuardPrograms& programs_;
  std::vector<std::size_t> timed_;  // The places, among the watched guards, of those that read t.
  Pulses pulses_;
  Bounder guard_bounder_;
  BoundedProgram slope_;  // It has a result for each row, or none if f has no bounds.
  Bounder slope_bounder_;
  std::optional<double> active_times_[max_width];  // The last that was found.
};

}  // namespace pullback::detail::integration
