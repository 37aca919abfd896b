#include "pullback/ode/driver/step_control.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace pullback::detail::integration {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();
constexpr double tiny = 1e-300;

// The probe may err by this many tolerances, of each element's peak. The heart model's gradient
// then meets 1e-4 at rtol 1e-6, for a tenth more steps.
constexpr double probe_allowance = 10;
// The probe is a relative change of the inputs, so atol applies to it as to y. While the whole
// probe is smaller than that, as for a parameter near zero, its floor shrinks to as little as this.
constexpr double lowest_probe_floor = 1e-12;

// Rounding errors in y reach the probe, which may be nothing else. This many of them are allowed.
constexpr double double_roundings = 300;
constexpr double single_roundings = 30;

constexpr double safety = 0.9;
constexpr double most_growth = 10;
constexpr double most_first_growth = 100;
constexpr double most_shrinkage = 0.2;

}  // namespace

StepControl::StepControl(Course& course)
    : course_(course),
      group_(course.group),
      stepper_(*course.walk.stepper),
      errors_(group_.new_state()),
      floors_(group_.new_state()),
      relatives_(group_.new_state()),
      peaks_(group_.new_state()) {}

void StepControl::begin(Mask lanes) {
  PerLane times;
  for (const int lane : lanes_of(lanes)) {
    times.values[lane] = course_.lanes[lane].t;
  }
  group_.slope(times, stepper_.state(), errors_.data(), lanes);
  for (const int lane : lanes_of(lanes)) {
    const Progress& progress = course_.lanes[lane];
    const double* given = group_.call.given[controls].of(group_.members[lane]);
    const double* atol = group_.call.given[absolute_tolerance].of(group_.members[lane]);
    Pace& pace = paces[lane];
    // The first step changes y by about a hundredth. No constant here has a unit of time.
    double size = 0;
    double speed = 0;
    for (Index i = 0; i < group_.size; ++i) {
      const double y = stepper_.state()[i * group_.width + lane];
      floors_.at(i, lane) = std::max(atol[i], tiny);
      relatives_.at(i, lane) = progress.rtol;
      pace.is_broken = pace.is_broken || !std::isfinite(y) || !std::isfinite(errors_.at(i, lane));
      if (const double tolerance = atol[i] + progress.rtol * std::abs(y); tolerance > 0) {
        size = std::max(size, std::abs(y) / tolerance);
        speed = std::max(speed, std::abs(errors_.at(i, lane)) / tolerance);
      }
    }
    for (Index i = group_.size; i < relatives_.count(); ++i) {
      relatives_.at(i, lane) = probe_allowance * progress.rtol;
    }
    const double rounding = group_.call.model.dtype == DType::float32
                                ? single_roundings * std::numeric_limits<float>::epsilon()
                                : double_roundings * epsilon;
    pace.least_peak = rounding / (probe_allowance * progress.rtol);
    set_probe_floor(lane, lowest_probe_floor);
    follow_probe(lane);
    pace.cautious = 1e-3 * std::abs(progress.last - progress.t);
    const double guess =
        std::min(pace.cautious, 0.01 * std::max(size, 100.0) / std::max(speed, tiny));
    pace.step = given[has_first_step] != 0 ? given[first_step]
                                           : std::max(guess, 100 * epsilon * std::abs(progress.t));
    pace.longest = given[max_step];
  }
}

void StepControl::set_probe_floor(int lane, double fraction) {
  paces[lane].probe_floor = fraction;
  for (Index first = group_.size; first < floors_.count(); first += group_.size) {
    for (Index i = 0; i < group_.size; ++i) {
      floors_.at(first + i, lane) =
          std::max(probe_allowance * fraction * floors_.at(i, lane), tiny);
    }
  }
}

void StepControl::measure(Mask lanes, Mask interpolated) {
  stepper_.estimate_error(errors_.data());
  find_norms(lanes, norms_);
  Norms second[max_width];
  if (!stepper_.tableau.coarse_error.empty()) {
    stepper_.estimate_coarse_error(errors_.data());
    find_norms(lanes, second);
    const auto tempered = [](double fine, double coarse) {
      return fine == 0 ? 0 : fine * (fine / (fine + 0.01 * coarse));
    };
    for (const int lane : lanes_of(lanes)) {
      norms_[lane] = {tempered(norms_[lane].state, second[lane].state),
                      tempered(norms_[lane].probe, second[lane].probe)};
    }
  }
  if (interpolated != 0 && stepper_.doubts_dense_output()) {
    stepper_.estimate_dense_error(errors_.data(), interpolated);
    find_norms(interpolated, second);
    for (const int lane : lanes_of(interpolated)) {
      norms_[lane] = {std::max(norms_[lane].state, second[lane].state) + 0 * second[lane].state,
                      std::max(norms_[lane].probe, second[lane].probe)};
    }
  }
}

void StepControl::find_norms(Mask lanes, Norms* norms) {
  square_ratios(
      errors_.data(),
      {floors_.data(), relatives_.data(), peaks_.data(), stepper_.state(), stepper_.proposal()},
      errors_.size());
  const Index size = group_.size;
  const double share = size == 0 ? 0 : 1.0 / static_cast<double>(size);
  for (const int lane : lanes_of(lanes)) {
    Norms& norm = norms[lane] = {};
    for (Index i = 0; i < size; ++i) {
      norm.state += errors_.at(i, lane);
    }
    norm.state *= share;
    for (Index first = size; first < errors_.count(); first += size) {
      double sum = 0;
      for (Index i = first; i < first + size; ++i) {
        // Where a derivative does not exist, as of sqrt at 0, no step would satisfy the probe.
        sum += std::isnan(errors_.at(i, lane)) ? 0 : errors_.at(i, lane);
      }
      norm.probe = std::max(norm.probe, share * sum);
    }
  }
}

// The PI controller of Hairer and Wanner's DOPRI5, whose memory of the last error damps the
// oscillation of steps that stability limits.
bool StepControl::judge(int lane, double length) {
  Pace& pace = paces[lane];
  const Norms& norm = norms_[lane];
  pace.is_broken = std::isnan(norm.state);
  // A singular derivative must not stop the solve itself.
  const bool heeds_probe =
      pace.rejections < 40 && length > 1e3 * epsilon * std::abs(course_.lanes[lane].t);
  const double square = heeds_probe ? std::fmax(norm.state, norm.probe) : norm.state;
  const float log_error = 0.5F * std::log2(static_cast<float>(std::clamp(square, 1e-30, 1e30)));
  const auto power = static_cast<float>(stepper_.tableau.error_power);
  if (pace.is_broken || square > 1) {
    const double factor = pace.is_broken ? 0 : safety * std::exp2(-log_error / power);
    pace.step = length * std::max(factor, most_shrinkage);
    ++pace.rejections;
    return false;
  }
  // The first step is a cautious guess, and has no error before it to remember.
  const bool is_first = course_.lanes[lane].report.steps == 0;
  const float exponent = is_first ? -log_error : 0.2F * pace.previous_log_error - 0.85F * log_error;
  const double factor = safety * std::exp2(exponent / power);
  const double growth = pace.rejections > 0 ? 1
                        : is_first && length < pace.cautious
                            ? std::min(most_first_growth, 10 * pace.cautious / length)
                            : most_growth;
  const double next = length * std::clamp(factor, most_shrinkage, growth);
  // A step that was shortened to meet a stop says little about a longer one.
  pace.step = length < 0.5 * pace.step && factor > 1 ? std::max(next, pace.step) : next;
  pace.previous_log_error = std::max(log_error, -13.0F);
  pace.rejections = 0;
  return true;
}

void StepControl::follow_probe(int lane) {
  const Index size = group_.size;
  const bool floor_is_low = paces[lane].probe_floor < 1;
  double largest = 0;  // In atols.
  for (Index first = size; first < peaks_.count(); first += size) {
    for (Index i = 0; i < size; ++i) {
      double& tangent = stepper_.state()[(first + i) * group_.width + lane];
      double& peak = peaks_.at(first + i, lane);
      if (!std::isfinite(tangent)) {
        tangent = peak = 0;
        stepper_.restart(lane);
      }
      const double y = stepper_.state()[i * group_.width + lane];
      peak = std::max({peak, std::abs(tangent), paces[lane].least_peak * std::abs(y)});
      if (floor_is_low) {
        largest = std::max(largest, peak / floors_.at(i, lane));
      }
    }
  }
  if (floor_is_low) {
    const double fraction = 1e-3 * course_.lanes[lane].rtol * largest;
    set_probe_floor(lane, std::clamp(fraction, lowest_probe_floor, 1.0));
  }
}

}  // namespace pullback::detail::integration
