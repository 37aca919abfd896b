// A state whose slope is a difference of equal terms is all noise, and no step is short enough for
// its own size. The third difference of f between points close together shows how much of it is.
#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "pullback/core/scattered.h"
#include "pullback/ode/driver/tolerance.h"

namespace pullback::detail::integration {
namespace {

// The points lie this part of the step in, since f may be singular at the start itself.
constexpr double inward = 0.5;
constexpr double most_growth = 100;  // Of a state, on the way there.
// They are these parts of the step, or of the time so far, apart.
constexpr double spacing_in_step = 1e-5;
constexpr double spacing_in_time = 1e-8;
// In a step of fewer roundings of t, the points are far enough apart for curvature to pass as
// noise.
constexpr double fewest_roundings = 1e3;

// A wave far shorter than the step looks like noise too, until the points close in by such factors.
constexpr double closing = 100;
constexpr int most_closings = 4;
// So does the slope of a derivative where it is infinite, to which the steps shrink below this part
// of the time so far.
constexpr double closing_in = 1e-7;

}  // namespace

struct Tolerance::Differences {
  Rows last;  // Of the slopes themselves.
  Rows first;
  Rows third;
};

void Tolerance::find_differences(int lane, double spacing, double share, const Differences& found) {
  const int width = group_.width;
  const double step = stepper_.steps()[lane];
  const double t = stepper_.starts()[lane] + inward * step;
  found.first.clear();
  found.third.clear();
  for (int point = 0; point < 4; ++point) {
    for (Index row = 0; row < trial_.count(); ++row) {
      // The proposal has been rejected, and may be anything.
      const double y = stepper_.state()[row * width + lane];
      const double most = std::min(peaks_.at(row, lane), most_growth * std::abs(y));
      const double move =
          std::fmin(std::fmax(stepper_.scheme().proposal()[row * width + lane] - y, -most), most);
      trial_.at(row, lane) =
          (y + (inward + point * share) * move) * (1 + epsilon_ * scattered(4 * row + point));
    }
    group_.slope(PerLane::all(t + point * std::copysign(spacing, step)), trial_.data(),
                 found.last.data(), only(lane));
    constexpr double weights[][4] = {{-1, 0, 0, 1}, {1, -3, 3, -1}};
    add_scaled(found.first.data(), weights[0][point], found.last.data(), trial_.size());
    add_scaled(found.third.data(), weights[1][point], found.last.data(), trial_.size());
  }
}

void Tolerance::allow_for_noise(int lane, double elapsed) {
  const double step = stepper_.steps()[lane];
  const double rounding =
      std::numeric_limits<double>::epsilon() * std::abs(stepper_.starts()[lane] + inward * step);
  if (group_.call.has_atol || std::abs(step) < fewest_roundings * rounding) {
    return;
  }
  double spacing =
      std::max({spacing_in_step * std::abs(step),
                std::min(spacing_in_time * std::abs(elapsed), 0.02 * std::abs(step)), rounding});
  const Differences wide{group_.new_state(), group_.new_state(), group_.new_state()};
  find_differences(lane, spacing, spacing_in_step, wide);
  const Rows& difference = wide.third;
  // Far from the solution f may be huge, as an exponential is, and its rounding errors with it.
  const auto slope_of = [&](Index row) {
    return std::fmax(fastest_.at(row, lane), std::abs(wide.last.at(row, lane)));
  };
  const auto hides_slope = [&](Index row) {
    return slope_of(row) < noise_ratio * std::abs(difference.at(row, lane));
  };
  const auto rows = std::views::iota(Index{0}, trial_.count());
  double share = spacing_in_step;
  for (int round = 0; round < most_closings && std::ranges::any_of(rows, hides_slope); ++round) {
    const Differences close{group_.new_state(), group_.new_state(), group_.new_state()};
    spacing = std::max(spacing / closing, 16 * rounding);
    find_differences(lane, spacing, share /= closing, close);
    for (const Index row : rows) {
      const double third = std::abs(close.third.at(row, lane));
      if (hides_slope(row) && 10 * third < std::abs(close.first.at(row, lane)) &&
          closing * third < std::abs(difference.at(row, lane))) {
        difference.at(row, lane) = third;
      }
    }
  }
  const Rows& effect = slopes_[1];
  effect.copy_from(difference.data());
  for (Index first = 0; first < effect.count(); first += size_) {
    stepper_.scheme().respond(effect.row(first));
  }
  const double ratio = std::abs(step) / noise_step_[lane];
  noise_step_.values[lane] = std::abs(step);
  for (Index row = 0; row < noise_.count(); ++row) {
    // One look may happen to see none, so a row that is all noise remembers it.
    const double rate = std::max(std::abs(difference.at(row, lane)), noise_rates_.at(row, lane));
    const bool may_be_singular = row >= size_ && noise_rates_.at(row, lane) == 0 &&
                                 std::abs(step) < closing_in * std::abs(elapsed);
    const bool is_all_noise =
        std::isfinite(rate) && slope_of(row) <= noise_ratio * rate && !may_be_singular;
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
