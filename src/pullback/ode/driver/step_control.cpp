#include "pullback/ode/driver/step_control.h"

#include <algorithm>
#include <cmath>

#include "pullback/ode/lanes/packs.h"

namespace pullback::detail::integration {
namespace {

constexpr double tiny = 1e-300;

// An error estimate gives the first stage a seventieth of the weight that the step does. Just after
// a switch, the derivative of f may be singular or all rounding errors at that stage alone, so the
// probe's estimate counts for more. Both count for far more once a shorter attempt has failed to
// shrink the error as a smooth f would, and in a step whose stages decide their own modes.
constexpr double caution_after_jump = 50;
constexpr double caution_if_rough = 1e4;
constexpr double caution_if_unfrozen = 100;

// A jump often starts a transient, which rejects a step as long as the one before. So that step is
// shortened, by a share that each rejection lowers. This halves the heart model's rejections.
constexpr double share_lost = 0.6;
constexpr double share_regained = 1.15;
constexpr double least_share = 0.2;

// In tolerances. A mean over many states would hide the error of one.
constexpr double most_lone_error = 3;

constexpr double safety = 0.9;
constexpr double most_growth = 10;
constexpr double most_first_growth = 100;
constexpr double most_shrinkage = 0.2;
constexpr double least_log_error = -13;  // That is remembered.

}  // namespace

StepControl::StepControl(MemberProgress& course)
    : course_(course),
      group_(course.group),
      stepper_(*course.walk.stepper),
      tolerance_(course.tolerance),
      errors_(group_.new_state()) {}

void StepControl::begin(Mask lanes) {
  group_.slope(course_.times(), stepper_.state(), errors_.data(), lanes);
  for (const int lane : lanes_of(lanes)) {
    begin_lane(lane);
  }
  previous_log_error_ = PerLane::all(least_log_error);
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
    broken |= only_if(!std::isfinite(y) || !std::isfinite(errors_.at(i, lane)), lane);
    if (const double tolerance = atol[i] + progress.rtol * std::abs(y); tolerance > 0) {
      size = std::max(size, std::abs(y) / tolerance);
      speed = std::max(speed, std::abs(errors_.at(i, lane)) / tolerance);
    }
  }
  const double change = 0.01 * std::max(size, 100.0) / speed;
  // With no end, the time that y takes to change is the only one to go by.
  const double span = std::isfinite(progress.last) ? std::abs(progress.last - progress.t)
                      : speed > 0                  ? 1e3 * change
                                                   : 1;
  cautious_.values[lane] = 1e-3 * span;
  // A state that starts next to zero is no reason to start from nothing.
  const double guess = std::max(std::min(cautious_[lane], change), std::max(1e-20 * span, tiny));
  next.values[lane] = given[has_first_step] != 0 ? given[first_step]
                                                 : std::max(guess, 1e-26 * std::abs(progress.t));
  longest.values[lane] = given[max_step];
  tolerance_.guess_size(lane, errors_, cautious_[lane]);
}

void StepControl::follow_jumps(Mask lanes) {
  for (const int lane : lanes_of(lanes)) {
    next.values[lane] *= shares_after_jump_[lane];
  }
  opening_ |= lanes;
}

void StepControl::learn_from_openings(Mask lanes, Mask accepted) {
  for (const int lane : lanes_of(lanes & opening_)) {
    const double change = has(accepted, lane) ? share_regained : share_lost;
    shares_after_jump_.values[lane] =
        std::clamp(change * shares_after_jump_[lane], least_share, 1.0);
  }
  opening_ &= ~lanes;
}

StepControl::Norms StepControl::measure(Mask interpolated) {
  tolerance_.prepare();
  stepper_.scheme().estimate_error(tolerance_.errors.data());
  Norms norms = find_norms(tolerance_.errors);
  if (!stepper_.scheme().tableau.coarse_error.empty()) {
    stepper_.scheme().estimate_coarse_error(errors_.data());
    const Norms coarse = find_norms(errors_);
    const auto temper = [](double& fine, double rough) {
      fine = fine == 0 || std::isinf(fine) ? fine : fine * (fine / (fine + 0.01 * rough));
    };
    for (int lane = 0; lane < group_.width; ++lane) {
      temper(norms.state.values[lane], coarse.state[lane]);
      temper(norms.probe.values[lane], coarse.probe[lane]);
    }
  }
  if (interpolated != 0 && stepper_.scheme().doubts_dense_output()) {
    stepper_.scheme().estimate_defect(0.5, errors_.data(), interpolated);
    for (const int lane : lanes_of(group_.call.has_atol ? 0 : interpolated)) {
      for (Index row = 0; row < errors_.count(); ++row) {
        double& error = tolerance_.errors.at(row, lane);
        error = std::abs(errors_.at(row, lane)) > std::abs(error) ? errors_.at(row, lane) : error;
      }
    }
    const Norms dense = find_norms(errors_);
    for (const int lane : lanes_of(interpolated)) {
      norms.state.values[lane] = std::isnan(dense.state[lane])
                                     ? dense.state[lane]
                                     : std::max(norms.state[lane], dense.state[lane]);
      norms.probe.values[lane] = std::max(norms.probe[lane], dense.probe[lane]);
    }
  }
  return norms;
}

StepControl::Norms StepControl::find_norms(const Rows& errors) {
  tolerance_.square_ratios(errors, errors_);
  const Index size = group_.size;
  const double share = size == 0 ? 0 : 1.0 / static_cast<double>(size);
  const double lone_share = group_.call.has_atol ? 0 : 1 / (most_lone_error * most_lone_error);
  Norms norms;
  for_each_pack(group_.width, [&]<class T>(LanePack<T> pack) {
    T state = {};
    T worst = {};
    for (Index i = 0; i < size; ++i) {
      state += pack.load(errors_.row(i));
      worst = larger(worst, pack.load(errors_.row(i)));
    }
    pack.store(norms.state, larger(share * state, lone_share * worst));
    worst = T{};
    T probe = {};
    T undefined = {};
    for (Index first = size; first < errors_.count(); first += size) {
      T sum = {};
      for (Index i = first; i < first + size; ++i) {
        // Where a derivative does not exist, as of sqrt at 0, no step would satisfy the probe.
        const T square = pack.load(errors_.row(i));
        sum += larger(T{}, square);
        worst = larger(worst, square);
        undefined += is_nan(square) ? square : T{};
      }
      probe = larger(probe, sum);
    }
    pack.store(norms.probe, larger(share * probe, lone_share * worst));
    pack.store(norms.undefined, undefined);
  });
  return norms;
}

template <class T>
T StepControl::with_caution(LanePack<T> pack, Mask lanes, const T& worst, const T& probe) {
  const T length = magnitude(pack.load(stepper_.steps()));
  const T shrinkage = length / pack.load(tried_length_);
  const T cube = shrinkage * shrinkage * shrinkage;
  const auto jumped = pack.is_in(course_.jumped);
  const auto is_slow =
      (shrinkage < 0.7) & (worst < 1e30) & (worst > cube * cube * pack.load(tried_error_));
  const auto is_rough = jumped & (pack.load(rejections) > 0) & (pack.is_in(rough_) | is_slow);
  rough_ = (rough_ & ~(pack.all_lanes() & lanes)) | (pack.where(is_rough) & lanes);
  pack.store_in(lanes, tried_length_, length);
  pack.store_in(lanes, tried_error_, worst);
  const T caution = is_rough                      ? pack.all(caution_if_rough)
                    : pack.is_in(group_.unfrozen) ? pack.all(caution_if_unfrozen)
                                                  : pack.all(1);
  return larger(caution * caution * worst,
                jumped ? caution_after_jump * caution_after_jump * probe : T{});
}

// The PI controller of Hairer and Wanner's DOPRI5, whose memory of the last error damps the
// oscillation of steps that stability limits.
Mask StepControl::judge(Mask lanes, Mask interpolated) {
  const Norms norms = measure(interpolated);
  const double inverse_power = 1.0 / stepper_.scheme().tableau.error_power;
  Mask accepted = 0;
  broken &= ~lanes;
  lost &= ~lanes;
  for_each_pack(group_.width, [&]<class T>(LanePack<T> pack) {
    const T length = magnitude(pack.load(stepper_.steps()));
    const T rejected = pack.load(rejections);
    const T state = pack.load(norms.state);
    // A singular derivative must not stop the solve itself.
    const auto heeds_probe = (rejected < 40) & (length > pack.load(shortest_for_probe));
    const auto is_lost =
        (rejected < 40) & (state <= 1) & pack.is_in(~singular) & is_nan(pack.load(norms.undefined));
    const T probe = is_lost ? pack.all(1e30) : heeds_probe ? pack.load(norms.probe) : T{};
    const T worst = larger(state, probe);
    const T cautious_square = (pack.all_lanes() & lanes & (course_.jumped | group_.unfrozen)) == 0
                                  ? worst
                                  : with_caution(pack, lanes, worst, probe);
    const auto passes = cautious_square <= 1;
    const T square = passes ? worst : cautious_square;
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
                             rejected > 0 ? length : furthest);
    // A step that was shortened to meet a stop says little about a longer one.
    const T planned = pack.load(next);
    const auto was_shortened = passes & (length < 0.5 * planned) & (factor > 1);

    pack.store_in(lanes, next, was_shortened ? larger(chosen, planned) : chosen);
    pack.store_in(lanes, previous_log_error_,
                  passes ? larger(log_error, pack.all(least_log_error)) : previous);
    pack.store_in(lanes, rejections, passes ? T{} : rejected + 1);
    accepted |= pack.where(passes) & lanes;
    broken |= pack.where(is_nan(state)) & lanes;
    lost |= pack.where(is_lost) & lanes & ~broken;
  });
  started_ |= accepted;
  learn_from_openings(lanes, accepted);
  return accepted;
}

}  // namespace pullback::detail::integration
