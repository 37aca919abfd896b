#include "pullback/root/tolerances.h"

#include <algorithm>
#include <cmath>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail::newton {

Tolerances::Tolerances(const RootOptions& options, double epsilon, const RoundingModel& rounding)
    : max_steps(options.max_steps),
      epsilon(epsilon),
      is_given(options.rtol || options.atol),
      rtol_(options.rtol.value_or(0)),
      atol_(options.atol.value_or(0)),
      has_rtol_(options.rtol.has_value()),
      accuracy_(std::max(std::pow(epsilon, 0.75), rounding.truncation_error())),
      least_error_(std::max(epsilon, rounding.truncation_error() / 4)),
      hidden_error_(std::pow(epsilon, 0.75)),
      is_opaque_(rounding.is_opaque()) {
  if (is_opaque_ && !has_rtol_) {
    hidden_error_ = std::max(std::cbrt(epsilon), rounding.truncation_error());
  }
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

Lengths Tolerances::lengths(const Array& x, const Uncertainty& uncertainty, const Array& reach,
                            const Array& travel) const {
  // Near a root at exactly zero, rounding shrinks with x and never ends the search.
  const Array resolution = uncertainty.rounding + std::pow(epsilon, 4) * reach;
  const Array requested = is_given ? maximum(resolution, atol_ + rtol_ * abs(x)) : resolution;
  const bool allows_truncation = uncertainty.truncation.defined() && !has_rtol_;
  const Array terms = is_opaque_ ? uncertainty.terms + travel : uncertainty.terms;
  return {.resolution = resolution,
          .requested = requested,
          .truncation = allows_truncation ? requested + uncertainty.truncation : requested,
          .tolerable = requested + hidden_error_ * terms,
          .close = 256 * resolution + epsilon * reach};
}

// The diagonal of |J^-1| |J| is a condition number that no scaling of rows or columns changes. By
// the same token it cannot see a row that is all noise, which the errors of the slopes show.
Array Tolerances::is_singular(const Assessment& point) const {
  const Array condition = sum(abs(point.inverse * matrix_transpose(point.jacobian)), Axes{-1});
  return ~all(isfinite(point.inverse)) | any(condition * accuracy_ >= 1) |
         (sum(square(point.uncertainty.slope_error)) >= 1);
}

Array within(const Array& step, const Array& length) { return all(abs(step) <= length); }

Array at_least_rounding(const Array& step, const Array& x) {
  return sign(step) * maximum(abs(step), 2 * epsilon_of(x.dtype()) * abs(x));
}

Array count_halvings(const Array& count, const Array& fell, const Array& held) {
  return where(held, 0, count + fell);
}

Array suggests_multiple_root(const Array& count) { return count >= 4; }

}  // namespace pullback::detail::newton
