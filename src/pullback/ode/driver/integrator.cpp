#include "pullback/ode/driver/integrator.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pullback/ode/driver/crossings.h"
#include "pullback/ode/driver/hidden_jumps.h"
#include "pullback/ode/driver/inspection.h"
#include "pullback/ode/driver/method_choice.h"
#include "pullback/ode/driver/rest.h"
#include "pullback/ode/driver/schedule.h"
#include "pullback/ode/driver/step_control.h"
#include "pullback/ode/driver/ties.h"
#include "pullback/ode/driver/time_crossings.h"

namespace pullback::detail::integration {
namespace {

using ode::Status;

constexpr double epsilon = std::numeric_limits<double>::epsilon();
// The last steps before `max_steps` are tested for stiffness, and a quarter of them convict.
constexpr Index stiffness_samples = 32;
// So many shorter attempts have not made the probe finite, before the step does without the
// Jacobian, and before the derivative is taken not to exist.
constexpr double rejections_with_jacobian = 4;
constexpr double rejections_for_probe = 24;
constexpr double probe_resolution = 30;  // In shortest steps.
// A step too short to shorten has a stage on a singular point by chance, and another length has
// none.
constexpr double stretch_past_singularity = 1.17;

constexpr Index steps_between_noise = 128;
constexpr double stuck_rejections = 5;

// A method damps an oscillation by a part of rtol in each step, and must not bring it to rest by
// that. So a steady state has to be reached within this many steps over rtol, or the second number.
constexpr double most_damping = 3;
constexpr double fewest_steps_to_rest = 300;

struct Tally {
  Index idle_alarms = 0;  // How many in a row have come without a step between them.
  Index stiff_steps = 0;
};

class Integrator {
 public:
  Integrator(Group& group, const MemberProgress::Setting& setting)
      : course(group, setting),
        group_(group),
        stepper_(*course.walk.stepper),
        control_(course),
        crossings_(course),
        clock_(group, course.guards),
        inspection_(course, control_),
        choice_(course, control_),
        rest_(course),
        lessons_(setting.lessons),
        model_(group.call.model) {}

  void run() {
    for (const int lane : lanes_of(course.running)) {
      begin(lane);
    }
    control_.begin(course.running);
    if (model_.seeks_rest && course.running != 0) {
      rest_.begin(control_, lessons_);
    }
    for (const int lane : lanes_of(control_.broken)) {
      fail_in_step(lane, 0);
    }
    while (course.running != 0) {
      group_.poll_interrupt();
      take_steps();
      course.running &= ~course.tolerance.repeats;
    }
    for (const int lane : lanes_of(group_.occupied & ~course.tolerance.repeats)) {
      const Progress& progress = course.lanes[lane];
      course.tolerance.review(lane, progress.t, course.elapsed(lane));
      if (progress.report.status != 0 || has(course.tolerance.repeats, lane)) {
        continue;
      }
      if (!course.tolerance.review_times(lane)) {
        course.abandon(lane, Status::too_stiff);
      } else if (!has(course.tolerance.repeats, lane) && !course.tolerance.review_falls(lane)) {
        course.abandon(lane, Status::ill_conditioned);
      }
    }
  }

  MemberProgress course;

 private:
  void begin(int lane) {
    const Call& call = group_.call;
    const Index member = group_.members[lane];
    validate(call, member);
    Progress& progress = course.lanes[lane];
    progress.output_times = group_.times[lane];
    progress.t = progress.first = *group_.term(start_time, 0, lane);
    progress.last = progress.output_times[call.outputs() - 1];
    progress.direction = progress.last < progress.t ? -1 : 1;
    progress.rtol = call.given[controls].of(member)[relative_tolerance];
    schedules_[lane] = Schedule(call, member, progress);
    course.walk.start(lane);
    course.tolerance.begin(lane, progress.rtol);
    crossings_.begin(lane);
    if (model_.has_constraints()) {  // Their first values were only guesses.
      course.tolerance.begin(lane, progress.rtol);
    }
    const double to_rest = std::max(most_damping / progress.rtol, fewest_steps_to_rest);
    most_steps_[lane] = model_.seeks_rest ? std::min(model_.max_steps, static_cast<Index>(to_rest))
                                          : model_.max_steps;
    arrive(lane);
  }

  void keep_appointments(int lane) {
    while (const Schedule::Appointment* due =
               course.is_running(lane) ? schedules_[lane].take_due(course.lanes[lane]) : nullptr) {
      if (due->event >= 0) {
        course.report_outputs(lane, &model_.events[due->event]);
        crossings_.fire_scheduled(lane, due->event, due->index);
      }
    }
  }

  // Does all that is due at the lane's time, so that a step can follow.
  void arrive(int lane) {
    Progress& progress = course.lanes[lane];
    Schedule& schedule = schedules_[lane];
    for (keep_appointments(lane); course.is_running(lane); keep_appointments(lane)) {
      const bool is_over = progress.has_reached(progress.last);
      if (is_over && progress.report.steps > 0 && crossings_.has_undefined_event(lane)) {
        course.finish(lane, Status::not_finite);
        return;
      }
      course.report_outputs(lane);
      if (is_over) {
        course.finish(lane, Status::ok);
        return;
      }
      if (has(course.unscheduled, lane)) {
        course.unscheduled &= ~only(lane);
        schedule.alarm = clock_.next(lane, progress.t, progress.last, course.state());
        if (schedule.alarm) {
          schedule.alarm->inside = before_tie(course, lane, schedule.alarm->inside, progress.t);
        }
      }
      if (!schedule.alarm || !progress.has_reached(schedule.alarm->inside)) {
        limits_[lane] = schedule.limit(progress);
        return;
      }
      const double inside = before_tie(course, lane, schedule.alarm->inside, progress.first);
      progress.move_to({after_tie(course, lane, schedule.alarm->outside)});
      course.unscheduled |= only(lane);
      crossings_.skip_gap(lane);
      crossings_.cross(lane, {inside});
      if (++tallies_[lane].idle_alarms > 50 + course.guards.current.count() &&
          course.is_running(lane)) {
        course.finish(lane, Status::chattering);
      }
    }
  }

  void take_steps() {
    const Mask round = stepper_.begin_round(course.running, choice_.stiff, /*stiff_first=*/false);
    Mask reaching = 0;  // The lanes whose step reaches an output.
    for (const int lane : lanes_of(round)) {
      plan_step(lane);
      reaching |= only_if(reaches_output(lane, ends_[lane]), lane);
    }
    const Mask attempted = round & course.running;
    if (attempted == 0) {
      return;
    }
    stepper_.scheme().attempt(attempted);
    const bool interpolates_all = inspection_.watches() || model_.is_dense;
    const Mask interpolated =
        attempted & (interpolates_all ? attempted : reaching | without_jacobian_);
    const Mask passed = control_.judge(attempted, interpolated);
    const auto [accepted, crossed] = inspection_.inspect(steps_, attempted, passed, interpolated);
    for (const int lane : lanes_of(accepted | (attempted & ~passed))) {
      choice_.note(lane, has(accepted, lane), std::abs(course.lanes[lane].until(limits_[lane])));
    }
    for (const int lane : lanes_of(attempted & ~accepted)) {
      reject(lane, has(passed, lane));
    }
    if (accepted != 0) {
      advance(accepted, crossed, reaching);
    }
  }

  void advance(Mask lanes, Mask crossed, Mask reaching) {
    unfrozen_ &= ~lanes;
    woken_ &= ~lanes;
    without_jacobian_ &= ~lanes;
    Mask due = crossed;
    for (const int lane : lanes_of(lanes)) {
      count_step(lane);
      Progress& progress = course.lanes[lane];
      progress.move_to(ends_[lane]);
      if (has(crossed, lane)) {
        const Instant cut = steps_[lane].start.after(steps_[lane].cut * steps_[lane].length);
        progress.move_to(progress.direction * cut.since(ends_[lane]) > 0 ? ends_[lane] : cut);
      }
      const bool waits = has(reaching, lane) && take_outputs(lane);
      due |= only_if(waits || progress.has_reached(limits_[lane]), lane);
    }
    course.step(steps_, lanes, lanes & (reaching | crossed));
    for (const int lane : lanes_of(crossed & ~course.tolerance.repeats)) {
      crossings_.cross(lane, inspection_.approaches[lane]);
      note_steepness(lane);
    }
    crossings_.follow_step(lanes & course.running);
    for (const int lane : lanes_of(lanes & (due | course.unscheduled))) {
      arrive(lane);
    }
    if (const Mask jumped = lanes & course.running & course.jumped; jumped != 0) {
      control_.follow_jumps(jumped);
    }
    course.probe.follow(lanes & course.running, course.jumped, course.times());
    for (const int lane : lanes_of(model_.seeks_rest ? lanes & course.running : 0)) {
      rest_.follow(lane, /*has_appointment=*/std::isfinite(limits_[lane]));
    }
  }

  // An infinite slope after a switch on the state would draw the steps down until they no longer
  // moved the state off it, however fine the time.
  void note_steepness(int lane) {
    const bool is_steep = group_.system.derivative.order == 1 && group_.system.problem.suspect &&
                          steepness_beside(course, lane, 1) == Steepness::infinite;
    steep_ = (steep_ & ~only(lane)) | only_if(is_steep, lane);
  }

  void set_shortest(int lane) {
    const Progress& progress = course.lanes[lane];
    const auto resolution = [&](double duration) {
      return std::max(4 * epsilon * (duration + 1e3 * epsilon * std::abs(progress.t)), 1e-300);
    };
    const double since_jump = std::abs(progress.since(progress.last_jump));
    control_.shortest.values[lane] = resolution(since_jump);
    control_.shortest_for_probe.values[lane] =
        probe_resolution * resolution(has(steep_, lane) ? course.elapsed(lane) : since_jump);
  }

  void plan_step(int lane) {
    set_shortest(lane);
    const Progress& progress = course.lanes[lane];
    const double limit = limits_[lane];
    const double longest = control_.longest[lane];
    const double wanted = std::min(control_.next[lane], longest);
    // A step is stretched a little, rather than leave a sliver.
    const bool arrives =
        std::abs(progress.until(limit)) <= std::min(1.01 * wanted, longest * (1 + 1e-9));
    const double step = progress.direction * wanted;
    // A step ends on a double, unless it spans only a few.
    const Instant end = arrives                                         ? Instant{limit}
                        : wanted > 1e3 * epsilon * std::abs(progress.t) ? Instant{progress.t + step}
                                                                        : progress.after(step);
    ends_[lane] = end;
    // The step that ends at an alarm also takes the gap to its far side, unless that would stretch
    // it back to an attempt that has failed.
    const std::optional<Bracket>& alarm = schedules_[lane].alarm;
    Node& node = steps_[lane];
    const bool is_shortened = progress.since(node.start) == 0 && node.end == limit &&
                              (wanted < std::abs(node.length) || has(control_.lost, lane));
    // Nor may the gap be much of a step that closes in on a singular point.
    const bool is_least =
        group_.system.derivative.order > 0 && !control_.heeds_probe(lane, progress.until(limit));
    const bool rings = arrives && alarm && alarm->inside == limit && !is_shortened && !is_least;
    node.start = progress;
    node.end = end.t;
    node.length = rings ? progress.until(alarm->outside) : end.since(progress);
    node.cut = 1;
    node.first_output = node.end_output = progress.next_output;
    node.is_stiff = has(choice_.stiff, lane);
    node.unfrozen = has(unfrozen_, lane);
    node.without_jacobian = has(without_jacobian_, lane);
    if (progress.report.steps >= most_steps_[lane] || !std::isfinite(end.t)) {
      const bool stiff = 4 * tallies_[lane].stiff_steps >= stiffness_samples;
      course.finish(lane, stiff ? Status::stiff : Status::max_steps);
    } else if (!arrives && wanted < control_.shortest[lane]) {
      if (has(control_.broken, lane)) {
        fail_in_step(lane, 10 * wanted);
      } else {
        course.finish(lane, Status::step_underflow);
      }
    } else {
      course.walk.begin_step(lane, node);
    }
  }

  // `length` is at least that of the attempt which gave numbers that are not finite.
  void fail_in_step(int lane, double length) {
    const Progress& progress = course.lanes[lane];
    course.fail_in(lane, [&] {
      const Rows slope = group_.new_state();
      group_.slope(PerLane::all(progress.t), course.state(), slope.data(), only(lane));
      if (length > 0) {
        const double step = progress.direction * length;
        course.walk.begin_step(lane, {progress, progress.after(step).t, step});
        stepper_.scheme().attempt(only(lane));
      }
    });
  }

  [[nodiscard]] bool reaches_output(int lane, const Instant& end) const {
    const Progress& progress = course.lanes[lane];
    return progress.direction * end.until(progress.output_times[progress.next_output]) <= 0;
  }

  void count_step(int lane) {
    Report& report = course.lanes[lane].report;
    report.evaluations += stepper_.scheme().evaluations();
    report.stiff_attempts += steps_[lane].is_stiff ? 1 : 0;
    if (++report.steps + stiffness_samples > most_steps_[lane]) {
      tallies_[lane].stiff_steps += choice_.is_held_back(lane) ? 1 : 0;
    }
    tallies_[lane].idle_alarms = 0;
    // Noise can keep the steps short without ever having one rejected.
    if (report.steps % steps_between_noise == 0) {
      allow_for_noise(lane);
    }
  }

  // An attempt that has `passed` step control has been turned down on inspection.
  void reject(int lane, bool passed) {
    Report& report = course.lanes[lane].report;
    report.evaluations += stepper_.scheme().evaluations();
    report.stiff_attempts += steps_[lane].is_stiff ? 1 : 0;
    ++report.rejected;
    if (passed) {
      return;
    }
    const double rejections = control_.rejections[lane];
    // A frozen piece, such as sqrt(y) for y > 0, may be NaN past its guard. Shorter steps would
    // creep up to the guard and never cross it.
    if (has((control_.broken | control_.lost) & ~unfrozen_, lane) && inspection_.watches()) {
      unfrozen_ |= only_if(has(woken_, lane) || !crossings_.wake(lane), lane);
      woken_ |= only(lane);
      control_.rejections.values[lane] = rejections - 1;
      control_.next.values[lane] = std::abs(steps_[lane].length);
    } else if (has(control_.lost, lane)) {
      without_jacobian_ |=
          only_if(rejections >= rejections_with_jacobian && stepper_.scheme().is_stiff(), lane);
      control_.singular |= only_if(rejections >= rejections_for_probe, lane);
      if (!control_.heeds_probe(lane, steps_[lane].length)) {
        control_.next.values[lane] = stretch_past_singularity * std::abs(steps_[lane].length);
      }
    } else if (!has(control_.broken, lane) &&
               (rejections > 1 ||
                std::has_single_bit(static_cast<std::uint64_t>(report.rejected + 8)))) {
      allow_for_noise(lane);
    }
  }

  void allow_for_noise(int lane) {
    const Progress& progress = course.lanes[lane];
    course.tolerance.look_for_constraint_noise(lane, control_.rejections[lane] >= stuck_rejections);
    course.tolerance.allow_for_noise(lane, progress.since({progress.first}));
  }

  // An output at the very end of a step waits for whatever happens there. Returns whether one does.
  bool take_outputs(int lane) {
    const Progress& progress = course.lanes[lane];
    Node& step = steps_[lane];
    while (progress.direction * progress.until(progress.output_times[step.end_output]) < 0) {
      ++step.end_output;
    }
    if (!progress.has_reached(progress.output_times[step.end_output])) {
      return false;
    }
    course.note_slope(lane, step);
    return true;
  }

  Group& group_;
  Stepper& stepper_;
  StepControl control_;
  Crossings crossings_;
  TimeCrossings clock_;
  Inspection inspection_;
  MethodChoice choice_;
  Rest rest_;
  Lessons& lessons_;
  const Model& model_;
  Index most_steps_[max_width] = {};
  Schedule schedules_[max_width];
  Tally tallies_[max_width];
  double limits_[max_width] = {};  // Of the schedules, as of the last arrival.
  Node steps_[max_width];
  Instant ends_[max_width];
  Mask steep_ = 0;
  Mask unfrozen_ = 0;
  Mask woken_ = 0;  // Since their last step. Settling a DAE may put the guards to rest again.
  Mask without_jacobian_ = 0;
};

void deliver(const MemberProgress& course, int lane, const Results& results, Report& report) {
  const Call& call = course.group.call;
  const Index member = course.group.members[lane];
  const Progress& progress = course.lanes[lane];
  const bool failed = progress.report.status != static_cast<Index>(Status::ok);
  report = progress.report;
  results.end_times[0][member] = progress.t;
  results.fill(call, member, progress.next_output,
               failed ? std::numeric_limits<double>::quiet_NaN() : 0);
}

}  // namespace

void integrate(const Call& call, const Call* effects, const Results& results, Report* reports,
               Path* paths) {
  call.for_each_group([&](Index first, int width) {
    Lessons lessons(call, width);
    Mask lanes = only(static_cast<int>(std::min<Index>(width, call.count - first))) - 1;
    std::exception_ptr failures[max_width];
    while (lanes != 0) {
      Group group(call, first, width);
      group.occupied &= lanes;
      Integrator integrator(group, {results, paths, lanes, lessons, effects});
      MemberProgress& course = integrator.course;
      for (const int lane : lanes_of(lanes)) {
        course.lanes[lane].report.evaluations = reports[first + lane].evaluations;
      }
      integrator.run();
      const Mask repeats = course.tolerance.repeats;
      for (const int lane : lanes_of(lanes)) {
        deliver(course, lane, results, reports[first + lane]);
        if (!has(repeats, lane) && reports[first + lane].status != 0) {
          failures[lane] = failure_of(course, lane);
        }
      }
      lanes = repeats;
    }
    for (const std::exception_ptr& failure : failures) {
      if (failure != nullptr) {
        std::rethrow_exception(failure);
      }
    }
  });
}

}  // namespace pullback::detail::integration
