#include "pullback/root/root.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "pullback/graph/debug_nans.h"
#include "pullback/graph/parts.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/failed.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/root/search.h"
#include "pullback/root/unknowns.h"

namespace pullback {
namespace detail::newton {
namespace {

Array bound(const Unknowns& unknowns, const Arrays& ends) {
  const Arrays& like = unknowns.like;
  if (ends.size() != 1 && ends.size() != like.size()) {
    throw ValueError("root: an end of `bracket` has ", ends.size(), " arrays for ", like.size(),
                     " in `x0`.");
  }
  Arrays full;
  for (std::size_t i = 0; i < like.size(); ++i) {
    full.push_back(broadcast_as("root: `bracket`", ends[i % ends.size()], like[i].shape()));
  }
  return stop_gradient(flattened(full, result_type(like)));
}

struct Traced {
  Staged staged;
  DType dtype = DType::float64;  // Of the residuals, as `f` gave them.
};

Traced trace_equations(const Function& f, const Unknowns& unknowns) {
  Traced traced;
  traced.staged = stage("root", {unknowns.flat().type()}, [&](const Arrays& x) {
    const Arrays given = f(unknowns.split(x[0]));
    const Arrays results = split_parts(given);
    if (results.empty() || !is_floating(result_type(results))) {
      throw TypeError("root: `f` must return floats, which are zero at the root.");
    }
    traced.dtype = result_type(results);
    const Array residuals = flattened(results, x[0].dtype());
    return Arrays{conform(residuals, x[0].shape(), [&] {
      return text("root: `f` must give as many numbers as it takes, but gives ", residuals.shape(0),
                  " for ", x[0].shape(0),
                  any_complex(given)
                      ? ". A complex number counts as two: for a complex root, make `x0` complex"
                      : "");
    })};
  });
  return traced;
}

void raise_unless_found(const Outcome& outcome, bool is_scalar) {
  const auto check = [&](Status status, const char* message, const Arrays& values = {}) {
    require(outcome.status != +status, ErrorKind::root, text("root: ", message), values);
  };
  check(not_finite, "f or its Jacobian is NaN or infinite at `x0`, or f is NaN in the bracket.");
  if (outcome.culprit.defined()) {
    require(
        (outcome.status != +singular) | (outcome.culprit < 0), ErrorKind::root,
        "root: the Jacobian is singular to the accuracy of f, and does not determine unknown {}. "
        "If the model has a conserved quantity, use `ode.steady_state`, or replace one equation "
        "by one that fixes it. If only `x0` is to blame, start elsewhere.",
        {outcome.culprit});
  }
  check(singular,
        "the Jacobian is singular to the accuracy of f, so a root would not be isolated and would "
        "have no derivative. If the model has a conserved quantity, use `ode.steady_state`, or "
        "replace one equation by one that fixes it. If f hides a weak dependence in a solve, lower "
        "the solve's `rtol`. If only "
        "`x0` is to blame, start elsewhere.");
  check(lost,
        "the search did not converge in {} steps. Start nearer the root, raise `max_steps`, or "
        "give `atol` or `rtol` if f is noisy. For one unknown, give a `bracket`; for many "
        "independent ones, "
        "use `vmap` of that.",
        {outcome.steps});
  if (is_scalar) {
    check(same_sign, "f has the same sign at both ends of `bracket`.");
    check(jumps, "f changes sign at {} by a jump or a pole, without passing through zero.",
          {reshape(outcome.x, {})});
  }
}

}  // namespace
}  // namespace detail::newton

Arrays root(const Function& f, const Arrays& x0, const RootOptions& options) {
  namespace newton = detail::newton;
  if (x0.empty()) {
    throw ValueError("root: `x0` has no arrays.");
  }
  if (const detail::Parts parts(x0); parts.any()) {
    if (options.bracket) {
      throw TypeError("root: complex unknowns have no order, and so no `bracket`.");
    }
    const auto on_parts = [&](const Arrays& x) { return f(parts.join(x)); };
    return parts.join(root(on_parts, parts.split(x0), options));
  }
  const detail::NanBoundary boundary;  // A search may meet NaN on its way.
  newton::Unknowns unknowns = newton::Unknowns::starting_at(x0);
  newton::Traced traced = newton::trace_equations(f, unknowns);
  if (unknowns.settle(traced.dtype)) {
    traced = newton::trace_equations(f, unknowns);
  }

  const Array start = unknowns.flat();
  const double epsilon =
      std::max(newton::epsilon_of(traced.dtype), newton::epsilon_of(start.dtype()));
  const newton::Equations equations(std::move(traced.staged.graph));
  const Arrays& parameters = traced.staged.captures;
  const newton::Problem problem{
      .equations = equations,
      .parameters = detail::constants_of(parameters),
      .tolerances = {options, epsilon, equations.rounding()},
      .x0 = start,
      .lower = options.bracket ? newton::bound(unknowns, options.bracket->lower) : Array(),
      .upper = options.bracket ? newton::bound(unknowns, options.bracket->upper) : Array()};
  const bool bisects = options.bracket && start.shape(0) == 1;
  const newton::Outcome outcome = bisects                          ? bracketed_newton(problem)
                                  : equations.pattern() != nullptr ? sparse_newton(problem)
                                                                   : damped_newton(problem);
  if (!options.raises) {
    // The rule evaluates f, which has been seen not to raise at the start.
    const Array is_found = outcome.status == +newton::found;
    const Array x =
        attach_rule(equations.implicit_rule(), parameters, {where(is_found, outcome.x, start)})[0];
    return unknowns.split(detail::nan_unless(is_found, x));
  }
  newton::raise_unless_found(outcome, bisects);

  // Where the check cannot raise, in a right-hand side, NaN rejects the step.
  const Array x =
      where(outcome.status == +newton::found, outcome.x, std::numeric_limits<double>::quiet_NaN());
  return boundary.checked(
      unknowns.split(attach_rule(equations.implicit_rule(), parameters, {x})[0]));
}

}  // namespace pullback
