// Newton's method, damped by the natural monotonicity test of Deuflhard (Newton Methods for
// Nonlinear Problems, 2004): a trial point is better if the old Jacobian asks for a shorter step
// from it. Unlike a test on the residuals, that does not depend on the units of the equations.
#include "pullback/ops/arithmetic.h"
#include "pullback/ops/create.h"
#include "pullback/ops/reduce.h"
#include "pullback/root/iterate.h"
#include "pullback/root/search.h"

namespace pullback::detail::newton {
namespace {

struct State {
  Array status;
  Array steps;
  Array x;        // The best point so far,
  Array step;     // Newton's step from it,
  Array inverse;  // and the inverse of its Jacobian.
  Array damping;
  Array halvings;

  static State of(const Arrays& all) {
    return {all[0], all[1], all[2], all[3], all[4], all[5], all[6]};
  }
  [[nodiscard]] Arrays flat() const { return {status, steps, x, step, inverse, damping, halvings}; }
};

Array confined(const Problem& problem, const Array& x) {
  return problem.lower.defined() ? minimum(maximum(x, problem.lower), problem.upper) : x;
}

// What the equations say at a trial point.
struct Trial {
  Trial(const Problem& problem, const State& state)
      : x(confined(problem, state.x + state.damping * state.step)) {
    const auto [residual, jacobian] = problem.equations.linearize(x, problem.parameters);
    inverse = invert(jacobian);
    step = -times(inverse, residual);
    is_exact = all(residual == 0);
    is_finite = is_exact | (all(isfinite(residual)) & all(isfinite(jacobian)));
    // The diagonal of |J^-1| |J| is a condition number that no scaling of rows or columns changes.
    const Array condition = sum(abs(inverse * matrix_transpose(jacobian)), Axes{-1});
    is_singular =
        is_finite & (~all(isfinite(inverse)) | any(condition * problem.tolerances.accuracy >= 1));

    const Array scale = 1 + abs(state.x);
    const auto norm = [&](const Array& change) { return sum(abs(change) / scale); };
    const Array length = norm(state.step);
    is_better = norm(times(state.inverse, residual)) <= (1 - state.damping / 4) * length;
    const Array probe = times(state.inverse, times(jacobian, state.step));
    slope_held = (state.steps > 0) & (norm(probe - state.step) <= length / 4);
    slope_fell = norm(probe) < 0.75 * length;
  }

  Array x;
  Array inverse;
  Array step;
  Array is_exact;
  Array is_finite;
  Array is_singular;
  Array is_better;
  // Along the step that led here.
  Array slope_held;
  Array slope_fell;
};

// A short step only shows that a root is near if the slope holds: next to a pole it does not. If it
// holds and a full step still gains nothing, what is left is noise in f.
Array has_converged(const Tolerances& tolerances, const State& state, const Trial& trial) {
  const Array is_noise =
      ~trial.is_better & (state.damping == 1) & tolerances.met_loosely(trial.step, trial.x);
  return trial.is_exact | tolerances.is_rounding(trial.step, trial.x) |
         (trial.slope_held & (tolerances.met(trial.step, trial.x) | is_noise));
}

State advance(const Problem& problem, const State& state) {
  const Tolerances& tolerances = problem.tolerances;
  const Trial trial(problem, state);
  const Array is_first = state.steps == 0;
  const Array is_usable = trial.is_finite & ~trial.is_singular;
  const Array converged = is_usable & has_converged(tolerances, state, trial);
  const Array accepted = is_usable & (is_first | trial.is_better | converged);

  State next;
  next.steps = state.steps + 1;
  next.x =
      where(converged, confined(problem, trial.x + trial.step), where(accepted, trial.x, state.x));
  next.step = where(accepted, trial.step, state.step);
  next.inverse = where(accepted, trial.inverse, state.inverse);
  next.damping =
      where(accepted, minimum(4 * state.damping, 1), state.damping / where(trial.is_finite, 2, 8));
  next.damping = astype(next.damping, state.damping.dtype());
  const Array halved = accepted & trial.slope_fell & tolerances.is_close(state.step, state.x);
  next.halvings = count_halvings(state.halvings, halved, accepted & trial.slope_held);

  const Array gives_up = (next.steps >= tolerances.max_steps) | (is_first & ~is_usable) |
                         (next.damping < tolerances.epsilon * tolerances.epsilon) | trial.is_exact;
  const Array failure = where(is_first & ~trial.is_finite, +not_finite, +lost);
  const Array ending = where(trial.is_singular | suggests_multiple_root(next.halvings), +singular,
                             where(converged, +found, failure));
  next.status = where(converged | gives_up, ending, +searching);
  return next;
}

}  // namespace

Outcome damped_newton(const Problem& problem) {
  const Array& x0 = problem.x0;
  const State first{.status = +searching,
                    .steps = 0,
                    .x = x0,
                    .step = zeros_like(x0),
                    .inverse = zeros({x0.shape(0), x0.shape(0)}, x0.dtype()),
                    .damping = ones({}, x0.dtype()),
                    .halvings = 0};
  const State last = State::of(
      iterate([&](const Arrays& state) { return advance(problem, State::of(state)).flat(); },
              first.flat(), problem.tolerances.max_steps));
  return {last.status, last.steps, last.x};
}

}  // namespace pullback::detail::newton
