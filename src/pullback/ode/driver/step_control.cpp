#include "pullback/ode/driver/step_control.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pullback/ode/problem/packs.h"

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
constexpr double least_log_error = -13;  // That is remembered.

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
    begin_lane(lane);
  }
  previous_log_error_ = PerLane::all(least_log_error);
  low_floors_ = peaks_.count() > group_.size ? lanes : 0;
  follow_probe();
}

void StepControl::begin_lane(int lane) {
  const Progress& progress = course_.lanes[lane];
  const double* given = group_.call.given[controls].of(group_.members[lane]);
  const double* atol = group_.call.given[absolute_tolerance].of(group_.members[lane]);
  // The first step changes y by about a hundredth. No constant here has a unit of time.
  double size = 0;
  double speed = 0;
  for (Index i = 0; i < group_.size; ++i) {
    const double y = stepper_.state()[i * group_.width + lane];
    floors_.at(i, lane) = std::max(atol[i], tiny);
    relatives_.at(i, lane) = progress.rtol;
    broken |= only_if(!std::isfinite(y) || !std::isfinite(errors_.at(i, lane)), lane);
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
  least_peak_.values[lane] = rounding / (probe_allowance * progress.rtol);
  cautious_.values[lane] = 1e-3 * std::abs(progress.last - progress.t);
  const double guess =
      std::min(cautious_[lane], 0.01 * std::max(size, 100.0) / std::max(speed, tiny));
  next.values[lane] = given[has_first_step] != 0
                          ? given[first_step]
                          : std::max(guess, 100 * epsilon * std::abs(progress.t));
  longest.values[lane] = given[max_step];
}

StepControl::Norms StepControl::measure(Mask interpolated) {
  stepper_.estimate_error(errors_.data());
  Norms norms = find_norms();
  if (!stepper_.tableau.coarse_error.empty()) {
    stepper_.estimate_coarse_error(errors_.data());
    const Norms coarse = find_norms();
    const auto temper = [](double& fine, double rough) {
      fine = fine == 0 ? 0 : fine * (fine / (fine + 0.01 * rough));
    };
    for (int lane = 0; lane < group_.width; ++lane) {
      temper(norms.state.values[lane], coarse.state[lane]);
      temper(norms.probe.values[lane], coarse.probe[lane]);
    }
  }
  if (interpolated != 0 && stepper_.doubts_dense_output()) {
    stepper_.estimate_dense_error(errors_.data(), interpolated);
    const Norms dense = find_norms();
    for (const int lane : lanes_of(interpolated)) {
      norms.state.values[lane] =
          std::max(norms.state[lane], dense.state[lane]) + 0 * dense.state[lane];
      norms.probe.values[lane] = std::max(norms.probe[lane], dense.probe[lane]);
    }
  }
  return norms;
}

StepControl::Norms StepControl::find_norms() {
  square_ratios(
      errors_.data(),
      {floors_.data(), relatives_.data(), peaks_.data(), stepper_.state(), stepper_.proposal()},
      errors_.size());
  const Index size = group_.size;
  const double share = size == 0 ? 0 : 1.0 / static_cast<double>(size);
  Norms norms;
  for_each_pack(group_.width, [&]<class T>(LanePack<T> pack) {
    T state = {};
    for (Index i = 0; i < size; ++i) {
      state += pack.load(errors_.row(i));
    }
    T probe = {};
    for (Index first = size; first < errors_.count(); first += size) {
      T sum = {};
      for (Index i = first; i < first + size; ++i) {
        // Where a derivative does not exist, as of sqrt at 0, no step would satisfy the probe.
        sum += larger(T{}, pack.load(errors_.row(i)));
      }
      probe = larger(probe, sum);
    }
    pack.store(norms.state, share * state);
    pack.store(norms.probe, share * probe);
  });
  return norms;
}

// The PI controller of Hairer and Wanner's DOPRI5, whose memory of the last error damps the
// oscillation of steps that stability limits.
Mask StepControl::judge(Mask lanes, Mask interpolated) {
  const Norms norms = measure(interpolated);
  const double inverse_power = 1.0 / stepper_.tableau.error_power;
  Mask accepted = 0;
  broken &= ~lanes;
  for_each_pack(group_.width, [&]<class T>(LanePack<T> pack) {
    const T length = magnitude(pack.load(stepper_.steps()));
    const T rejections = pack.load(rejections_);
    const T state = pack.load(norms.state);
    // A singular derivative must not stop the solve itself.
    const auto heeds_probe =
        (rejections < 40) & (length > 1e3 * epsilon * magnitude(pack.load(stepper_.starts())));
    const T square = heeds_probe ? larger(state, pack.load(norms.probe)) : state;
    const auto passes = square <= 1;
    const T log_error =
        0.5 * rough_log2(is_nan(square) ? pack.all(1e30) : clamped(square, 1e-30, 1e30));

    // The first step is a cautious guess, and has no error before it to remember.
    const auto is_first = pack.is_in(~started_);
    const T previous = pack.load(previous_log_error_);
    const T exponent = (passes & !is_first) ? 0.2 * previous - 0.85 * log_error : -log_error;
    const T factor = safety * rough_exp2(exponent * inverse_power);
    const T cautious = pack.load(cautious_);
    const T furthest = (is_first & (length < cautious))
                           ? smaller(most_first_growth * length, 10 * cautious)
                           : most_growth * length;
    const T chosen = smaller(length * larger(factor, pack.all(most_shrinkage)),
                             rejections > 0 ? length : furthest);
    // A step that was shortened to meet a stop says little about a longer one.
    const T planned = pack.load(next);
    const auto was_shortened = passes & (length < 0.5 * planned) & (factor > 1);

    pack.store(next, was_shortened ? larger(chosen, planned) : chosen);
    pack.store(previous_log_error_,
               passes ? larger(log_error, pack.all(least_log_error)) : previous);
    pack.store(rejections_, passes ? T{} : rejections + 1);
    accepted |= pack.where(passes) & lanes;
    broken |= pack.where(is_nan(state)) & lanes;
  });
  started_ |= accepted;
  return accepted;
}

void StepControl::follow_probe() {
  const Index size = group_.size;
  const int width = group_.width;
  double* state = stepper_.state();
  Mask reset = 0;
  for_each_pack(width, [&]<class T>(LanePack<T> pack) {
    const T least_peak = pack.load(least_peak_);
    T any_lost = {};
    for (Index first = size; first < peaks_.count(); first += size) {
      for (Index i = 0; i < size; ++i) {
        const T tangent = pack.load(state + (first + i) * width);
        const auto is_lost = is_nan(0 * tangent);
        const T peak = larger(pack.load(peaks_.row(first + i)), magnitude(tangent));
        const T least = least_peak * magnitude(pack.load(state + i * width));
        pack.store(peaks_.row(first + i), larger(is_lost ? T{} : peak, least));
        any_lost += 0 * tangent;
      }
    }
    reset |= pack.where(is_nan(any_lost));
  });
  for (const int lane : lanes_of(reset)) {
    for (Index at = size * width + lane; at < peaks_.size(); at += width) {
      state[at] = std::isfinite(state[at]) ? state[at] : 0;
    }
    stepper_.restart(lane);
  }
  for (const int lane : lanes_of(low_floors_ & course_.running)) {
    set_probe_floor(lane);
  }
}

void StepControl::set_probe_floor(int lane) {
  const Index size = group_.size;
  double largest = 0;  // In atols.
  for (Index first = size; first < peaks_.count(); first += size) {
    for (Index i = 0; i < size; ++i) {
      largest = std::max(largest, peaks_.at(first + i, lane) / floors_.at(i, lane));
    }
  }
  const double fraction =
      std::clamp(1e-3 * course_.lanes[lane].rtol * largest, lowest_probe_floor, 1.0);
  for (Index first = size; first < floors_.count(); first += size) {
    for (Index i = 0; i < size; ++i) {
      floors_.at(first + i, lane) =
          std::max(probe_allowance * fraction * floors_.at(i, lane), tiny);
    }
  }
  low_floors_ &= ~only_if(fraction == 1, lane);
}

}  // namespace pullback::detail::integration
