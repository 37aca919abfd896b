// A state whose slope is a difference of equal terms is all noise, and no step is short enough for
// its own size. The third difference of f between points close together shows how much of it is.
#include <algorithm>
#include <cmath>
#include <limits>

#include "pullback/ode/driver/tolerance.h"
#include "pullback/ode/problem/scattered.h"

namespace pullback::detail::integration {
namespace {

// The points lie this part of the step in, since f may be singular at the start itself.
constexpr double inward = 0.5;
// They are these parts of the step, or of the time so far, apart.
constexpr double spacing_in_step = 1e-5;
constexpr double spacing_in_time = 1e-8;
// In a step of fewer roundings of t, the points are far enough apart for curvature to pass as
// noise.
constexpr double fewest_roundings = 1e3;

}  // namespace

void Tolerance::allow_for_noise(int lane, double elapsed) {
  const int width = group_.width;
  const double step = stepper_.steps()[lane];
  const double t = stepper_.starts()[lane] + inward * step;
  const double rounding = std::numeric_limits<double>::epsilon() * std::abs(t);
  if (group_.call.has_atol || std::abs(step) < fewest_roundings * rounding) {
    return;
  }
  const double spacing =
      std::max({spacing_in_step * std::abs(step),
                std::min(spacing_in_time * std::abs(elapsed), 0.02 * std::abs(step)), rounding});
  const Rows& difference = slopes_[0];
  difference.clear();
  for (int point = 0; const double weight : {1, -3, 3, -1}) {
    for (Index row = 0; row < trial_.count(); ++row) {
      // The proposal has been rejected, and may be anything.
      const double y = stepper_.state()[row * width + lane];
      const double peak = peaks_.at(row, lane);
      const double move =
          std::fmin(std::fmax(stepper_.proposal()[row * width + lane] - y, -peak), peak);
      trial_.at(row, lane) = (y + (inward + point * spacing_in_step) * move) *
                             (1 + epsilon_ * scattered(4 * row + point));
    }
    group_.slope(PerLane::all(t + point++ * std::copysign(spacing, step)), trial_.data(),
                 slopes_[1].data(), only(lane));
    add_scaled(difference.data(), weight, slopes_[1].data(), difference.size());
  }
  const Rows& effect = slopes_[1];
  effect.copy_from(difference.data());
  for (Index first = 0; first < effect.count(); first += size_) {
    stepper_.respond(effect.row(first));
  }
  const double ratio = std::abs(step) / noise_step_[lane];
  noise_step_.values[lane] = std::abs(step);
  for (Index row = 0; row < noise_.count(); ++row) {
    // One look may happen to see none, so a row that is all noise remembers it.
    const double rate = std::max(std::abs(difference.at(row, lane)), noise_rates_.at(row, lane));
    const bool is_all_noise = std::isfinite(rate) && fastest_.at(row, lane) <= noise_ratio * rate;
    noise_rates_.at(row, lane) = is_all_noise ? rate : 0;
    const double seen = std::isfinite(effect.at(row, lane)) ? std::abs(effect.at(row, lane)) : 0;
    const double noise =
        std::max(seen, noise_.at(row, lane) * (is_all_noise ? ratio : 0.5 * std::min(ratio, 1.0)));
    // A row that has had a slope of its own must still be right to the tolerance, at its peak.
    noise_.at(row, lane) =
        is_all_noise ? noise : std::min(noise, relatives_.at(row, lane) * peaks_.at(row, lane));
  }
}

}  // namespace pullback::detail::integration
