#include "pullback/ode/driver/inspection.h"

#include <algorithm>
#include <cmath>

#include "pullback/ode/driver/hidden_jumps.h"
#include "pullback/ode/driver/ties.h"

namespace pullback::detail::integration {
namespace {

// A stiff step's linear systems are singular once all their digits are lost.
constexpr double most_lost_digits = 0.03;
// Of the time since the last jump.
constexpr double least_doubted_step = 1e-6;
// Of an attempt. Any longer, and it could be stretched back to the same stop for ever.
constexpr double longest_retry = 0.98;

}  // namespace

Inspection::Inspection(MemberProgress& course, StepControl& control)
    : course_(course),
      group_(course.group),
      stepper_(*course.walk.stepper),
      control_(control),
      watch_(course),
      pulses_(course) {}

Inspection::Verdict Inspection::inspect(Node* steps, Mask attempted, Mask passed,
                                        Mask interpolated) {
  Verdict verdict{passed};
  const auto doubt = [&](int lane) {
    doubted_.values[lane] =
        std::max(doubted_[lane], course_.elapsed(lane) + std::abs(steps[lane].length));
  };
  const auto shorten = [&](int lane, double fraction) {
    if (fraction < 1) {
      doubt(lane);
      control_.next.values[lane] = std::min(fraction, longest_retry) * std::abs(steps[lane].length);
      verdict.accepted &= ~only(lane);
    }
  };
  const Problem& problem = group_.system.problem;
  const bool is_differentiated = group_.system.derivative.order > 0;
  const bool is_suspect = is_differentiated && problem.suspect;
  for (const int lane : lanes_of(is_suspect ? attempted & ~passed : 0)) {
    doubt(lane);
  }
  for (const int lane : lanes_of(course_.probe.weigh_steps(steps, passed))) {
    control_.next.values[lane] = std::abs(steps[lane].length);
    verdict.accepted = passed &= ~only(lane);
  }
  const Mask dense = pulses_.is_needed() || is_suspect ? passed : passed & interpolated;
  stepper_.scheme().complete(dense);
  for (const int lane : lanes_of(stepper_.scheme().lanes_without_dense_output(dense))) {
    shorten(lane, 0.25);
    passed &= ~only(lane);
  }
  if (passed == 0) {
    return verdict;
  }
  if (watch_.is_needed()) {
    const Mask doubtful = watch_.survey(steps, passed);
    for (const int lane : lanes_of(problem.watched_events.empty() ? 0 : passed)) {
      shorten(lane, check_waking(lane));
    }
    for (const int lane : lanes_of(doubtful & verdict.accepted)) {
      if (cut_at_crossing(lane, steps[lane])) {
        verdict.crossed |= only(lane);
        shorten(lane, check_crossing(lane, steps[lane]));
      }
    }
    for (const int lane : lanes_of(watch_.has_unbounded() ? passed : 0)) {
      // Samples follow a margin only if the steps grow slowly enough for them to see it curve.
      control_.next.values[lane] = std::min(control_.next[lane], 3 * std::abs(steps[lane].length));
    }
  }
  if (pulses_.is_needed() && verdict.accepted != 0) {
    for (const int lane : lanes_of(pulses_.survey(verdict.accepted))) {
      shorten(lane, check_pulses(lane, steps[lane]));
      if (pulses_.is_exhausted(lane)) {
        course_.finish(lane, ode::Status::max_steps);
      }
    }
  }
  for (const int lane : lanes_of(group_.call.has_atol ? 0 : verdict.accepted)) {
    shorten(lane, check_pace(lane, steps[lane]));
  }
  for (const int lane :
       lanes_of(is_differentiated && stepper_.scheme().is_stiff() ? verdict.accepted : 0)) {
    shorten(lane, check_digits(lane, steps[lane]));
  }
  for (const int lane : lanes_of(is_suspect ? verdict.accepted : 0)) {
    // Step control reaches a large jump only through rejections.
    const bool looks = problem.suspect->is_arbitrary || course_.elapsed(lane) < doubted_[lane];
    const bool is_least = looks && !control_.heeds_probe(lane, steps[lane].length);
    const Leap leap = is_least ? leap_in(course_, lane, steps[lane]) : Leap::none;
    if (leap != Leap::none || (looks && !is_least && has_hidden_jump(course_, lane, steps[lane]))) {
      course_.lanes[lane].culprit = leap == Leap::of_probe ? group_.size : -1;
      course_.finish(lane, ode::Status::hidden_jump);
      verdict.accepted &= ~only(lane);
    }
  }
  verdict.crossed &= verdict.accepted;
  if (watch_.is_needed()) {
    watch_.advance(verdict.accepted & ~verdict.crossed);
  }
  return verdict;
}

// What only the probe objects to must not make a step too short to take.
double Inspection::check_pulses(int lane, const Node& step) {
  const bool heeds_probe =
      group_.system.derivative.order > 0 && control_.heeds_probe(lane, step.length);
  const double fraction = pulses_.examine(lane, step, heeds_probe);
  const double least = 0.5 * control_.shortest_for_probe[lane];
  return heeds_probe ? std::max(fraction, least / std::abs(step.length)) : fraction;
}

// An event whose condition rests at zero takes the side of its first move, which a long step would
// not show.
double Inspection::check_waking(int lane) {
  if (!watch_.wakes_event(lane)) {
    return 1;
  }
  woken_ ^= only(lane);
  return has(woken_, lane) ? 1e-3 : 1;
}

// A state that does reach zero, as a tank drains, has ever shorter steps, and at last one stands.
double Inspection::check_crossing(int lane, const Node& step) {
  const Progress& progress = course_.lanes[lane];
  const bool may_shorten = step.cut * std::abs(step.length) >
                           least_doubted_step * std::abs(progress.since(progress.last_jump));
  return may_shorten && watch_.crosses_by_error(lane, step, step.cut) ? 0.5 * step.cut : 1;
}

// Stability holds an explicit method's steps to the rate, unless that fades and they grow.
double Inspection::check_pace(int lane, const Node& step) {
  const double length = step.cut * std::abs(step.length);
  if ((stepper_.scheme().is_stiff() || length > 1.5 * paced_[lane]) &&
      course_.tolerance.has_sunk(lane)) {
    const Rows y = group_.new_state();
    for (const double part : {0.4472, 1.0}) {
      // Between its ends, a step may know no stage of its dense output.
      for (Index at = lane; at < y.size(); at += group_.width) {
        y.data()[at] =
            std::lerp(stepper_.state()[at], stepper_.scheme().proposal()[at], part * step.cut);
      }
      if (course_.tolerance.changes_pace(lane, step.time_at(part * step.cut), y.data(), length)) {
        return 0.5 * part * step.cut;
      }
    }
  }
  paced_.values[lane] = length;
  return 1;
}

double Inspection::check_digits(int lane, const Node& step) {
  const double lost = stepper_.scheme().lost_digits(
      lane, [&](Index i) { return course_.tolerance.present_size(stepper_.state(), i, lane); });
  if (lost > most_lost_digits) {
    return std::max(0.3 * most_lost_digits / lost, 0.01);
  }
  course_.note_lost_digits(lane, lost);
  if (lost > 0.1 * most_lost_digits) {
    control_.next.values[lane] = std::min(control_.next[lane], std::abs(step.length));
  }
  return 1;
}

bool Inspection::cut_at_crossing(int lane, Node& step) {
  const auto [crossing, is_noise, is_undefined] = watch_.examine(lane, step);
  if (!crossing) {
    return false;
  }
  const double length = std::abs(step.length);
  step.cut = after_tie(course_, lane, step, crossing->outside);
  if (step.cut < 0.1) {
    control_.next.values[lane] = std::min(control_.next[lane], length);
  }
  Crossings::Approach& approach = approaches[lane];
  approach = {.t = step.time_at(step.cut), .step = length, .is_noise = is_noise};
  if (step.unfrozen || is_undefined) {
    const Rows near = group_.new_state();
    const Rows far = group_.new_state();
    // At the very edge of its domain, a margin such as sqrt(y) has an infinite rate.
    const double inside =
        before_tie(course_, lane, step, crossing->inside - (is_undefined ? 1e-11 * step.cut : 0));
    stepper_.scheme().interpolate(PerLane::all(inside), near.data());
    stepper_.scheme().interpolate(PerLane::all(step.cut), far.data());
    approach.t = step.time_at(inside);
    for (Index i = 0; i < group_.size; ++i) {
      approach.offset.push_back(near.at(i, lane) - far.at(i, lane));
    }
  }
  if (stepper_.scheme().doubts_dense_output() && !step.unfrozen &&
      group_.system.derivative.order > 0) {
    const Rows residual = group_.new_state();
    stepper_.scheme().find_residual(crossing->inside, residual.data(), only(lane));
    approach.correction.resize(group_.size);
    residual.read(lane, 0, approach.correction.data(), group_.size);
  }
  return true;
}

}  // namespace pullback::detail::integration
