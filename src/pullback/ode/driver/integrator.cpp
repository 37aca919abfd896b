#include "pullback/ode/driver/integrator.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "pullback/ode/driver/clock.h"
#include "pullback/ode/driver/crossings.h"
#include "pullback/ode/driver/schedule.h"
#include "pullback/ode/driver/step_control.h"
#include "pullback/ode/driver/watch.h"

namespace pullback::detail::integration {
namespace {

using ode::Status;

// The last steps before `max_steps` are tested for stiffness, and a quarter of them convict.
constexpr Index stiffness_samples = 32;

struct Tally {
  Index idle_alarms = 0;  // How many in a row have come without a step between them.
  Index stiff_steps = 0;
};

class Integrator {
 public:
  Integrator(Group& group, const Results& results, Path* paths)
      : course(group, results, paths),
        group_(group),
        stepper_(*course.walk.stepper),
        control_(course),
        crossings_(course),
        clock_(group, course.guards),
        watch_(group, stepper_, course.guards) {}

  void run() {
    for (const int lane : lanes_of(course.running)) {
      begin(lane);
    }
    control_.begin(course.running);
    for (const int lane : lanes_of(control_.broken)) {
      fail_in_step(lane, 0);
    }
    while (course.running != 0) {
      group_.poll_interrupt();
      take_steps();
    }
  }

  Course course;

 private:
  void begin(int lane) {
    const Call& call = group_.call;
    const Index member = group_.members[lane];
    validate(call, member);
    Progress& progress = course.lanes[lane];
    progress.output_times = group_.times[lane];
    progress.t = *group_.term(start_time, 0, lane);
    progress.last = progress.output_times[call.outputs() - 1];
    progress.direction = progress.last < progress.t ? -1 : 1;
    progress.rtol = call.given[controls].of(member)[relative_tolerance];
    schedules_[lane] = Schedule(call, member, progress);
    crossings_.begin(lane);
    arrive(lane);
  }

  // Does all that is due at the lane's time, so that a step can follow.
  void arrive(int lane) {
    Progress& progress = course.lanes[lane];
    Schedule& schedule = schedules_[lane];
    while (course.is_running(lane)) {
      while (const Schedule::Appointment* due = schedule.take_due(progress)) {
        if (due->event >= 0) {
          crossings_.fire_scheduled(lane, due->event, due->index);
        }
        if (!course.is_running(lane)) {
          return;
        }
      }
      course.report_outputs(lane);
      if (progress.t == progress.last) {
        course.finish(lane, Status::ok);
        return;
      }
      if (has(course.unscheduled, lane)) {
        course.unscheduled &= ~only(lane);
        schedule.alarm = clock_.next(lane, progress.t, progress.last, course.state());
      }
      if (!schedule.alarm || schedule.alarm->inside != progress.t) {
        limits_[lane] = schedule.limit(progress);
        return;
      }
      progress.t = schedule.alarm->outside;
      course.unscheduled |= only(lane);
      crossings_.cross(lane, {schedule.alarm->inside}, 0);
      if (++tallies_[lane].idle_alarms > 50 + course.guards.current.count() &&
          course.is_running(lane)) {
        course.finish(lane, Status::chattering);
      }
    }
  }

  void take_steps() {
    Mask reaching = 0;  // The lanes whose step reaches an output.
    for (const int lane : lanes_of(course.running)) {
      plan_step(lane);
      reaching |= only_if(reaches_output(lane, steps_[lane].end), lane);
    }
    const Mask attempted = course.running;
    if (attempted == 0) {
      return;
    }
    stepper_.attempt(attempted);
    const Mask interpolated = watch_.is_needed() ? attempted : reaching & attempted;
    const Mask accepted = control_.judge(attempted, interpolated);
    Mask due = 0;
    for (const int lane : lanes_of(accepted)) {
      count_step(lane);
      due |= only_if(steps_[lane].end == limits_[lane], lane);
    }
    unfrozen_ &= ~accepted;
    for (const int lane : lanes_of(attempted & ~accepted)) {
      reject(lane);
    }
    if (accepted == 0) {
      return;
    }
    stepper_.complete(accepted & interpolated);
    const Mask crossed = watch_.is_needed() ? cut_at_crossings(accepted) : 0;
    for (const int lane : lanes_of(accepted & reaching)) {
      due |= only_if(take_outputs(lane), lane);
    }
    course.step(steps_, accepted, accepted & (reaching | crossed));
    for (const int lane : lanes_of(crossed)) {
      crossings_.cross(lane, approaches_[lane], std::abs(steps_[lane].end - steps_[lane].start));
    }
    crossings_.update_events(accepted & course.running);
    for (const int lane : lanes_of(accepted & (due | crossed | course.unscheduled))) {
      arrive(lane);
    }
    control_.follow_probe();
  }

  void plan_step(int lane) {
    const Progress& progress = course.lanes[lane];
    const double limit = limits_[lane];
    const double longest = control_.longest[lane];
    const double length = std::min(control_.next[lane], longest);
    // A step is stretched a little, rather than leave a sliver.
    const bool arrives =
        std::abs(limit - progress.t) <= std::min(1.01 * length, longest * (1 + 1e-9));
    const double end = arrives ? limit : progress.t + progress.direction * length;
    steps_[lane] = {progress.t,          end, end, progress.next_output, progress.next_output, -1,
                    has(unfrozen_, lane)};
    if (progress.report.steps >= group_.call.model.max_steps) {
      const bool stiff = 4 * tallies_[lane].stiff_steps >= stiffness_samples;
      course.finish(lane, stiff ? Status::stiff : Status::max_steps);
    } else if (!arrives &&
               length < std::max(4 * std::numeric_limits<double>::epsilon() * std::abs(progress.t),
                                 1e-300)) {
      if (has(control_.broken, lane)) {
        fail_in_step(lane, 10 * length);
      } else {
        course.finish(lane, Status::step_underflow);
      }
    } else {
      course.walk.begin_step(lane, steps_[lane]);
    }
  }

  // `length` is at least that of the attempt which gave numbers that are not finite.
  void fail_in_step(int lane, double length) {
    const Progress& progress = course.lanes[lane];
    course.fail_in(lane, [&] {
      const Rows slope = group_.new_state();
      group_.slope(PerLane::all(progress.t), course.state(), slope.data(), only(lane));
      if (length > 0) {
        course.walk.begin_step(lane, {progress.t, progress.t + progress.direction * length});
        stepper_.attempt(only(lane));
      }
    });
  }

  [[nodiscard]] bool reaches_output(int lane, double t) const {
    const Progress& progress = course.lanes[lane];
    return !progress.is_before(t, progress.output_times[progress.next_output]);
  }

  void count_step(int lane) {
    Report& report = course.lanes[lane].report;
    report.evaluations += stepper_.evaluations();
    if (++report.steps + stiffness_samples > group_.call.model.max_steps) {
      tallies_[lane].stiff_steps += stepper_.seems_stiff(lane) ? 1 : 0;
    }
    tallies_[lane].idle_alarms = 0;
  }

  void reject(int lane) {
    Report& report = course.lanes[lane].report;
    report.evaluations += stepper_.evaluations();
    ++report.rejected;
    // A frozen piece, such as sqrt(y) for y > 0, may be NaN past its guard. Shorter steps would
    // creep up to the guard and never cross it.
    if (has(control_.broken & ~unfrozen_, lane) && watch_.is_needed()) {
      unfrozen_ |= only(lane);
      control_.next.values[lane] = std::abs(steps_[lane].end - steps_[lane].start);
    }
  }

  Mask cut_at_crossings(Mask lanes) {
    watch_.sample(steps_, lanes);
    Mask crossed = 0;
    for (const int lane : lanes_of(lanes)) {
      crossed |= only_if(cut_at_crossing(lane), lane);
    }
    return crossed;
  }

  // Returns whether the step crosses a watched guard.
  bool cut_at_crossing(int lane) {
    Node& step = steps_[lane];
    const Watch::Finding finding = watch_.examine(lane, step);
    const double length = std::abs(step.end - step.start);
    double& next = control_.next.values[lane];
    const bool was_shortened = next > 10 * length;
    if (!was_shortened || finding.growth < 1) {
      next = std::min(next, length * finding.growth);
    }
    if (!finding.crossing) {
      return false;
    }
    step.reached = finding.crossing->outside;
    approaches_[lane] = {.t = step.reached, .is_noise = finding.is_noise};
    if (step.unfrozen) {
      const Rows near = group_.new_state();
      const Rows far = group_.new_state();
      stepper_.interpolate(PerLane::all(step.fraction(finding.crossing->inside)), near.data());
      stepper_.interpolate(PerLane::all(step.fraction(step.reached)), far.data());
      approaches_[lane].t = finding.crossing->inside;
      for (Index i = 0; i < group_.size; ++i) {
        approaches_[lane].offset.push_back(near.at(i, lane) - far.at(i, lane));
      }
    }
    return true;
  }

  // An output at the very end of a step waits for whatever happens there. Returns whether one does.
  bool take_outputs(int lane) {
    const Progress& progress = course.lanes[lane];
    Node& step = steps_[lane];
    while (progress.is_before(progress.output_times[step.end_output], step.reached)) {
      ++step.end_output;
    }
    if (progress.output_times[step.end_output] != step.reached) {
      return false;
    }
    course.note_slope(lane, step);
    return true;
  }

  Group& group_;
  Stepper& stepper_;
  StepControl control_;
  Crossings crossings_;
  Clock clock_;
  Watch watch_;
  Schedule schedules_[max_width];
  Tally tallies_[max_width];
  double limits_[max_width] = {};  // Of the schedules, as of the last arrival.
  Node steps_[max_width];
  Crossings::Approach approaches_[max_width];
  Mask unfrozen_ = 0;
};

}  // namespace

void integrate(const Call& call, const Results& results, Report* reports, Path* paths) {
  call.for_each_group([&](Index first, int width) {
    Group group(call, first, width);
    Integrator integrator(group, results, paths);
    integrator.run();
    for (int lane = 0; lane < width && first + lane < call.count; ++lane) {
      const Progress& progress = integrator.course.lanes[lane];
      const bool failed = progress.report.status != static_cast<Index>(Status::ok);
      if (failed && call.model.raises) {
        raise_failure(integrator.course, lane);
      }
      reports[first + lane] = progress.report;
      results.end_times[0][first + lane] = progress.t;
      results.fill(call, first + lane, progress.next_output,
                   failed ? std::numeric_limits<double>::quiet_NaN() : 0);
    }
  });
}

}  // namespace pullback::detail::integration
