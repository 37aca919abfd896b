#include "pullback/ode/driver/method_choice.h"

#include <algorithm>
#include <cmath>

namespace pullback::detail::integration {
namespace {

// Of the stability limit. A controller that the limit holds keeps the steps above this.
constexpr double held_share = 0.6;
constexpr Index steps_between_looks = 8;
// So many free steps in a row end a run of held ones, as in Hairer and Wanner's DOPRI5.
constexpr Index free_steps_to_forget = 6;
constexpr Index fewest_held = 4;
// The explicit steps that a change must promise to spare: so many, and so many for each stiff step
// that they would pay for. Fewer are not worth compiling the stiff method.
constexpr double fewest_spared = 250;
constexpr double fewest_stiff_steps = 40;
// Rejected attempts count if they are this far past the limit, and agree on the rate.
constexpr double far_past = 3;
constexpr double agreement = 2;

// Of a stiff step, in explicit ones. That has 6 evaluations of f, at about 2 ns for each entry of
// its Jacobian, and this has 8 with a solve each, and costs twice as much in the rest.
double cost_of_stiff_step(const Problem& problem) {
  const JacobianPattern& jacobian = problem.jacobian();
  const double f = 2.0 * static_cast<double>(jacobian.pattern().size());
  return 2 + (jacobian.plan->factor_time + 8 * jacobian.plan->solve_time) / (6 * f);
}

double explicit_limit() { return tableau_of(ode::Method::dopri5).stability_limit; }

}  // namespace

MethodChoice::MethodChoice(MemberProgress& course, StepControl& control)
    : course_(course), control_(control), stepper_(*course.walk.stepper) {
  const Model& model = course.group.call.model;
  // A stiff system is unstable backward in time.
  const bool is_open =
      model.method == ode::Method::automatic && model.adjoint != ode::Adjoint::backsolve;
  open_ = is_open ? course.running : 0;
  stiff = model.method == ode::Method::rodas5p ? course.running : 0;
}

double MethodChoice::stiffness(int lane) const {
  return stepper_.scheme().stiffness(lane,
                                     [&](Index row) { return course_.tolerance.peak(row, lane); });
}

bool MethodChoice::is_held_back(int lane) const {
  const Scheme& scheme = stepper_.scheme();
  return !scheme.is_stiff() && stiffness(lane) > held_share * scheme.tableau.stability_limit;
}

void MethodChoice::reconsider(int lane, bool is_accepted, double horizon) {
  if (has(stiff, lane)) {
    follow_stiff_steps(lane);
  } else if (is_accepted) {
    follow_explicit_step(lane, horizon);
  } else {
    follow_rejection(lane, horizon);
  }
}

void MethodChoice::follow_explicit_step(int lane, double horizon) {
  Record& record = records_[lane];
  const bool is_held = is_held_back(lane);
  record.free = is_held ? 0 : record.free + 1;
  record.held = is_held ? record.held + 1 : record.free < free_steps_to_forget ? record.held : 0;
  record.wait = record.held > 0 ? 1 : steps_between_looks;
  const auto held = static_cast<double>(record.held);
  if (is_held && held >= fewest_held * record.patience) {
    change_to_stiff(lane, std::max(held, horizon / std::abs(stepper_.steps()[lane])));
  }
}

void MethodChoice::follow_rejection(int lane, double horizon) {
  Record& record = records_[lane];
  const double length = std::abs(stepper_.steps()[lane]);
  const double excess = stiffness(lane) / explicit_limit();
  const double rate = excess > far_past ? excess / length : 0;
  const double last = std::exchange(record.rate, rate);
  record.wait = 1;
  const double longest = control_.rejections[lane] > 1 ? std::max(record.longest, length) : length;
  record.longest = longest;
  if (control_.rejections[lane] > 1 && rate < agreement * last && last < agreement * rate &&
      change_to_stiff(lane, horizon * rate)) {
    control_.next.values[lane] = longest;
  }
}

bool MethodChoice::change_to_stiff(int lane, double steps) {
  Record& record = records_[lane];
  const System& system = course_.group.system;
  if (steps < fewest_spared * record.patience) {
    return false;
  }
  if (!system.can_step_stiffly()) {
    open_ = 0;
    return false;
  }
  const double cost = cost_of_stiff_step(system.problem);
  if (steps < fewest_stiff_steps * cost * record.patience) {
    return false;
  }
  stiff |= only(lane);
  record = {.wait = steps_between_looks, .patience = record.patience};
  return true;
}

// They are given time for as long as they grow, as they do while a transient dies away.
void MethodChoice::follow_stiff_steps(int lane) {
  Record& record = records_[lane];
  const double length = std::abs(stepper_.steps()[lane]);
  const double worth = stiffness(lane) / explicit_limit();
  const double saving = worth - cost_of_stiff_step(course_.group.system.problem);
  const bool grows = length > 1.5 * std::exchange(record.length, length);
  record.saved += steps_between_looks * saving;
  record.free = saving < 0 && !grows ? record.free + 1 : 0;
  record.wait = steps_between_looks;
  if (record.free >= 2) {
    stiff &= ~only(lane);
    control_.next.values[lane] = std::min(control_.next[lane], length / worth);
    record = {.patience = record.saved > 0 ? 1 : 2 * record.patience};
  }
}

}  // namespace pullback::detail::integration
