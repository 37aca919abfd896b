#include <algorithm>
#include <cmath>

#include "pullback/ops/arithmetic.h"
#include "pullback/ops/reduce.h"
#include "pullback/root/search.h"

namespace pullback::detail::newton {
namespace {

// The error of a whole solve is some tens of times the tolerance of a step.
constexpr double error_growth = 30;

Array within(const Array& step, const Array& x, double relative, double absolute) {
  return all(abs(step) <= relative * abs(x) + absolute);
}

}  // namespace

Array count_halvings(const Array& count, const Array& halved, const Array& held) {
  return where(held, maximum(count - 1, 0), minimum(count + halved, 5));
}

Array suggests_multiple_root(const Array& count) { return count >= 4; }

Tolerances::Tolerances(const RootOptions& options, double epsilon, double truncation_error)
    : max_steps(options.max_steps),
      epsilon(epsilon),
      floor(std::pow(epsilon, 0.75)),
      accuracy(std::max(floor, error_growth * truncation_error)),
      rtol_(options.rtol.value_or(std::sqrt(epsilon))),
      atol_(options.atol.value_or(epsilon * epsilon)),
      loose_rtol_(options.rtol ? std::max(rtol_, floor)
                               : std::max(std::cbrt(epsilon), error_growth * truncation_error)) {
  for (const double tolerance : {rtol_, atol_}) {
    if (!std::isfinite(tolerance) || tolerance < 0) {
      throw ValueError("root: `rtol` and `atol` must be finite and not negative, but one is ",
                       tolerance, ".");
    }
  }
  if (max_steps < 1) {
    throw ValueError("root: `max_steps` must be positive, but is ", max_steps, ".");
  }
}

Array Tolerances::met(const Array& step, const Array& x) const {
  return within(step, x, rtol_, atol_);
}

// The largest unknowns spread their rounding to the others.
Array Tolerances::met_loosely(const Array& step, const Array& x) const {
  return all(abs(step) <= loose_rtol_ * abs(x) + floor * sum(abs(x)) + (floor + atol_));
}

Array Tolerances::is_rounding(const Array& step, const Array& x) const {
  return within(step, x, 4 * epsilon, 0);
}

Array Tolerances::is_close(const Array& step, const Array& x) const {
  return within(step, x, std::pow(epsilon, 0.25), floor);
}

}  // namespace pullback::detail::newton
