// The errors of a solve: settings that make no sense, and failures on the way.
#include <algorithm>
#include <cmath>
#include <limits>

#include "pullback/ode/driver/integrator.h"
#include "pullback/ops/shape/check.h"
#include "pullback/sparse/dependent_rows.h"

namespace pullback::detail::integration {
namespace {

template <class... Parts>
[[noreturn]] void refuse(const Call& call, Index member, const Parts&... parts) {
  const std::string name = call.name_of(member);
  throw ValueError(call.model.caller, ": ", name.empty() ? "" : text("in ", name, ", "), parts...);
}

void validate_times(const Call& call, Index member) {
  const Index count = call.outputs();
  if (count == 0 || count > std::numeric_limits<std::int32_t>::max()) {
    refuse(call, member, "`ts` has ", count, " times. It needs at least one, and fewer than 2^31.");
  }
  const double* ts = call.terms[output_times].of(member);
  const double start = *call.terms[start_time].of(member);
  const bool rises = ts[count - 1] >= start;
  const bool can_stop =
      call.model.seeks_rest || std::ranges::any_of(call.model.events, [](const TracedEvent& event) {
        return !event.action && event.stops_at > 0;
      });
  for (Index i = 0; i < count; ++i) {
    const double previous = i == 0 ? start : ts[i - 1];
    const bool is_endless = can_stop && std::isinf(ts[i]) && std::isfinite(start);
    if (!std::isfinite(ts[i] - start) && !is_endless) {
      refuse(call, member, "times must be finite unless an event stops the solve, but ts[", i,
             "] is ", ts[i], " and the start is ", start, ".");
    }
    if (!std::isnan(ts[count - 1]) && (rises ? ts[i] < previous : ts[i] > previous)) {
      refuse(call, member, "`ts` must run one way from the start, but goes from ", previous,
             " to ts[", i, "] = ", ts[i], " on its way to ", ts[count - 1], ".");
    }
  }
  const auto refuse_nan = [&](const MemberArray& times, std::string_view name) {
    for (Index i = 0; i < times.size(); ++i) {
      if (std::isnan(times.of(member)[i])) {
        refuse(call, member, "element ", i, " of ", name, " is NaN. Pad with inf instead.");
      }
    }
  };
  refuse_nan(call.given[stop_times], "`stops`");
  for (int source = first_schedule; source < call.model.first_parameter; ++source) {
    refuse_nan(call.terms[source], "an event's `times`");
    for (Index i = 0; i < call.terms[source].size() && !call.model.has_t0; ++i) {
      const double t = call.terms[source].of(member)[i];
      if (std::isfinite(t) && (rises ? t < start : t > start)) {
        refuse(call, member, "an event is due at t = ", t,
               ", but with no `t0` the solve starts at ", "ts[0] = ", start,
               ". Give the time of y0 as `t0`: t0=", t, " to include the event, or t0=", start,
               " to leave it out.");
      }
    }
  }
}

std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& caught) {
    // The error of the solve will say where that was called.
    std::string message = caught.what();
    const std::size_t place = message.rfind("Called at");
    return place == std::string::npos ? message : message.replace(place, 6, "Raised");
  }
}

bool is_users_own(const std::exception_ptr& error) try {
  if (error != nullptr) {
    std::rethrow_exception(error);
  }
  return false;
} catch (const std::exception& caught) {
  return dynamic_cast<const Raised*>(&caught) != nullptr;
}

// By its place among the elements of the user's y.
std::string state_name(const Problem& problem, Index row) {
  return text("state ", row % (problem.model.is_augmented ? problem.size / 2 : problem.size));
}

std::string mass_limit(const Problem& problem) {
  constexpr Index most = sparse::detail::largest_examined_block;
  return problem.model.is_augmented && problem.size / 2 > most
             ? text(" A singular `mass` has the same effect in a coupled block of over ", most,
                    " rows, where dependent rows are not found: combine the equations so that ",
                    "each constraint has a row of zeros.")
             : "";
}

std::string why_unsettled(const Problem& problem, const Progress& progress) {
  if (progress.report.status == static_cast<Index>(ode::Status::high_index)) {
    return text("has constraints that do not determine ", state_name(problem, progress.culprit),
                " at t = ", progress.t, ": the index of the DAE is above 1 there. Differentiate ",
                "the constraint until that state appears in it. If only the first guess of an ",
                "algebraic state is to blame, start it elsewhere.", mass_limit(problem));
  }
  return text("has constraints that are inconsistent at t = ", progress.t, ": no value of ",
              progress.culprit < 0 ? "the algebraic states" : state_name(problem, progress.culprit),
              " was found that meets them. Check them, or start the algebraic states nearer.");
}

std::string why_restless(const Problem& problem, const Progress& progress) {
  const std::string when = text(" after ", progress.report.steps, " steps, at t = ", progress.t);
  if (progress.unrest == Unrest::undecided) {
    return text("is at rest", when, ", but no bounds on f or its switches show that it stays so. ",
                "If f repeats in time, give `period`. Otherwise use ode.solve, with an end.");
  }
  if (progress.unrest == Unrest::unstable && progress.culprit >= problem.size) {
    return text("has a steady state with no derivative: it is unstable, and a change of the ",
                "inputs would make the solution leave it.");
  }
  if (progress.unrest == Unrest::unstable) {
    return text("approaches no steady state that is stable: it comes to an unstable one", when,
                ", and rounding errors would decide where it goes from there. Break the symmetry ",
                "of the start, or find that state with `root`.");
  }
  if (progress.culprit >= problem.size) {
    return text("has a steady state with no derivative: that of ",
                state_name(problem, progress.culprit), " is still changing", when,
                ". The state is unstable, or a change of the inputs would let it drift.");
  }
  const std::string opening =
      text("approaches no steady state: ",
           progress.culprit < 0 ? "it" : state_name(problem, progress.culprit));
  if (progress.report.status == static_cast<Index>(ode::Status::step_underflow)) {
    return text(opening, " grows without bound, or f is singular, at t = ", progress.t, ".");
  }
  if (std::abs(progress.t) > 1e-2 * std::numeric_limits<double>::max()) {
    return text(opening, " is still changing at the largest time that there is, so it drifts.");
  }
  return text(opening, " is still changing", when,
              ". If it oscillates under a periodic input, give `period`. If it only takes long to ",
              "settle, raise `max_steps` and lower `rtol`.");
}

std::string why_not_finite(const Problem& problem, const Progress& progress) {
  const Model& model = problem.model;
  if (progress.blames_guard) {
    return text("cannot tell whether the event at ", problem.line_of(progress.last_guard),
                " fires, since its condition is NaN at t = ", progress.t, ".");
  }
  return text(model.seeks_rest ? "approaches no steady state: it " : "",
              "met a state or a value of f that is not finite at t = ", progress.t, ". ",
              progress.cause != nullptr
                  ? "The cause: " + message_of(progress.cause)
                  : "Check y0 and the arguments, and that the solution stays where f is defined.",
              model.has_constraints() ? " A DAE also ends where its index rises." : "");
}

std::string why_hidden(const Problem& problem, const Progress& progress, int order) {
  if (order > 1) {
    return text("met a jump in f near t = ", progress.t, " or a kink that is no switch, or an ",
                "infinite slope, so a derivative of order ", order, " would be wrong. It may ",
                "come from ", problem.suspect->line, ". Write it with `where`, `sign` or ",
                "`abs` in f itself, or round it off, as in sqrt(x**2 + small).");
  }
  if (progress.culprit >= problem.size) {
    return text("met an infinite slope of f near t = ", progress.t,
                ", and too much of the derivative arises within the rounding of ",
                "that point. It may come from ", problem.suspect->line,
                ". Round it off, as in (x**2 + small)**0.25 for sqrt(abs(x)), or loosen rtol.");
  }
  return text("met a jump in f near t = ", progress.t, " that is no switch, so its time would ",
              "have no derivative. It may come from ", problem.suspect->line,
              problem.model.is_scipys
                  ? ". Write it with `if`, `//` or `%`, or as a `for` with `break`."
                  : ". Write it with `where` or `sign` in f itself, or pass switches=False.");
}

std::string cause_of(const MemberProgress& course, int lane) {
  const Progress& progress = course.lanes[lane];
  const Problem& problem = course.group.system.problem;
  const Model& model = problem.model;
  const std::string stalled =
      text("took max_steps = ", model.max_steps, " steps, and reached only t = ", progress.t,
           " on its way to ", progress.last, ". ");
  const auto status = static_cast<ode::Status>(progress.report.status);
  if (model.seeks_rest && status <= ode::Status::step_underflow) {
    return why_restless(problem, progress);
  }
  if (std::isinf(progress.last) &&
      (status == ode::Status::stiff || status == ode::Status::max_steps)) {
    return text("met no event that stops it in ", progress.report.steps,
                " steps, up to t = ", progress.t, ". Check the conditions, or give a finite end.");
  }
  switch (status) {
    case ode::Status::stiff:
      return stalled + "The problem is stiff, so stability keeps the steps short: use method=" +
             (model.method == ode::Method::automatic
                  ? "\"rodas5p\", which will say if it cannot be used."
                  : "\"auto\" or \"rodas5p\".");
    case ode::Status::high_index:
    case ode::Status::inconsistent:
      return why_unsettled(problem, progress);
    case ode::Status::max_steps:
      if (2 * progress.report.switches > progress.report.steps && progress.last_guard >= 0) {
        return text(stalled, "Most steps ended at a switch, last at ",
                    problem.line_of(progress.last_guard),
                    ". Raise max_steps, or smooth the condition if it chatters.");
      }
      return stalled + "Raise max_steps, or loosen rtol and atol.";
    case ode::Status::step_underflow:
      return text(
          "needs steps too short to resolve at t = ", progress.t,
          ". The solution blows up there, or f is singular. Check the model, or stop it with an "
          "event",
          model.has_constraints()                ? ". A DAE also ends where its index rises."
          : model.method >= ode::Method::rodas5p ? "."
                                                 : "; if it is stiff, use method=\"auto\".");
    case ode::Status::chattering:
      if (progress.last_guard >= problem.switch_guard_count) {
        return text("fired the event at ", problem.line_of(progress.last_guard),
                    " ever faster near t = ", progress.t,
                    ". Stop the solve with another event before they pile up.");
      }
      return text("crossed the switch at ", problem.line_of(progress.last_guard),
                  " fifty times near t = ", progress.t,
                  ". The solution slides along it: smooth the condition or add hysteresis.");
    case ode::Status::grazing:
      return text("only grazes the event at ", problem.line_of(progress.last_guard),
                  " near t = ", progress.t,
                  ", so its time has no derivative that can be trusted. Move the ",
                  "threshold to where the solution crosses it, or tighten rtol.");
    case ode::Status::ill_conditioned:
      return text(
          "has a derivative that rises and falls back so far that rounding errors are all ",
          "that is left of it. Differentiate a shorter span, or a model whose fast and slow ",
          "time scales are closer.");
    case ode::Status::too_stiff:
      return text("is too stiff for a derivative of order ", course.group.system.derivative.order,
                  " in the time of an output, a switch or an event: the fastest rate would ",
                  "magnify the rounding errors of y. Take differences of the first derivative.");
    case ode::Status::hidden_jump:
      return why_hidden(problem, progress, course.group.system.derivative.order);
    default:
      return why_not_finite(problem, progress);
  }
}

}  // namespace

void validate(const Call& call, Index member) {
  validate_times(call, member);
  const double* given = call.given[controls].of(member);
  // Below these, rounding errors in f pass for errors of the method.
  const double least = call.model.dtype == DType::float32 ? 5e-7 : 1e-15;
  if (const double rtol = given[relative_tolerance]; !(rtol >= least) || std::isinf(rtol)) {
    refuse(call, member, "rtol is ", rtol, ", but a solve in ", call.model.dtype,
           " needs a finite one of at least ", least, ".",
           call.model.dtype == DType::float32 ? " Loosen it, or pass y0 as float64." : "");
  }
  for (Index i = 0; i < call.given[absolute_tolerance].size(); ++i) {
    if (const double atol = call.given[absolute_tolerance].of(member)[i]; !(atol >= 0)) {
      refuse(call, member, "atol must not be negative, but is ", atol, ".");
    }
  }
  if (given[has_first_step] != 0 && !(given[first_step] > 0)) {
    refuse(call, member, "first_step must be positive, but is ", given[first_step], ".");
  }
  if (!(given[max_step] > 0)) {
    refuse(call, member, "max_step must be positive, but is ", given[max_step], ".");
  }
}

std::exception_ptr failure_of(const MemberProgress& course, int lane) {
  const Call& call = course.group.call;
  const Index member = course.group.members[lane];
  if (is_users_own(course.lanes[lane].cause)) {
    return course.lanes[lane].cause;
  }
  // SciPy's results have no status for a solve that would have succeeded but for its derivative.
  const auto status = static_cast<ode::Status>(course.lanes[lane].report.status);
  const bool is_of_derivative = status >= ode::Status::grazing && status <= ode::Status::too_stiff;
  if (!call.raises(member) && !(call.model.is_scipys && is_of_derivative)) {
    return nullptr;
  }
  const std::string name = call.name_of(member);
  return std::make_exception_ptr(SolveError(
      call.model.caller, ": ", name.empty() ? "the solve" : name, " ", cause_of(course, lane)));
}

}  // namespace pullback::detail::integration
