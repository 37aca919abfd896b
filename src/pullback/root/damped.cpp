// Newton's method, damped by the natural monotonicity test of Deuflhard (Newton Methods for
// Nonlinear Problems, 2004): a trial point is better if the old Jacobian asks for a shorter step
// from it. That does not depend on the units of the equations. A norm would bring in those of the
// unknowns, so the test is put to each by itself.
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/root/search.h"

namespace pullback::detail::newton {
namespace {

struct State {
  Array status;
  Array steps;
  Array retreat;
  Array x;           // The best point so far,
  Array step;        // Newton's step from it,
  Array inverse;     // the inverse of its Jacobian,
  Array resolution;  // and what rounding hides there.
  Array reach;
  Array damping;
  Array halvings;

  static State of(const Arrays& all) {
    return {all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], all[8], all[9]};
  }
  [[nodiscard]] Arrays flat() const {
    return {status, steps, retreat, x, step, inverse, resolution, reach, damping, halvings};
  }
};

Array confined(const Problem& problem, const Array& x) {
  return problem.lower.defined() ? minimum(maximum(x, problem.lower), problem.upper) : x;
}

// What the equations say at a trial point.
struct Trial {
  Trial(const Problem& problem, const State& state)
      : damping(state.damping * astype(state.retreat, state.damping.dtype())),
        x(confined(problem, state.x + damping * state.step)),
        move(x - state.x) {
    const Assessment point = problem.equations.assess(x, problem.parameters);
    inverse = point.inverse;
    step = -times(inverse, point.residual);
    lengths = problem.tolerances.lengths(x, point.uncertainty, state.reach, abs(x - problem.x0));
    is_exact = all(point.residual == 0);
    is_finite = is_exact | (all(isfinite(point.residual)) & all(isfinite(point.jacobian)));
    is_singular = is_finite & problem.tolerances.is_singular(point);
    compare(state, point);
  }

  // With D = J_old^-1 J - I, each unknown's own slope has changed by the fraction on D's diagonal.
  void compare(const State& state, const Assessment& point) {
    const Array change = sum(chain(state.inverse, matrix_transpose(point.jacobian)), Axes{-1}) - 1;
    const Array trace = sum(change);
    slope_held = (state.steps > 0) & within(change, 0.25) & (abs(trace) <= 0.25);
    slope_fell = any(change < -0.25) | (trace < -0.25);

    // An unknown may be left with more to do if the moves of the others account for that.
    Array allowed = abs(state.step) - abs(move) / 4 + state.resolution;
    if (x.shape(0) != 1) {
      const Array pushed = times(state.inverse, times(point.jacobian, move)) - (1 + change) * move;
      allowed = allowed + where(abs(change) < 1, abs(pushed), 0.0);
    }
    is_better = within(times(state.inverse, point.residual), allowed);
  }

  Array damping;
  Array x;
  Array move;
  Array inverse;
  Array step;
  Lengths lengths;
  Array is_exact;
  Array is_finite;
  Array is_singular;
  Array is_better;
  // Along the move that led here.
  Array slope_held;
  Array slope_fell;
};

// The resolution is a bound for the worst case, so a search may go on gaining digits within it.
Array is_still_gaining(const Tolerances& tolerances, const Trial& trial) {
  const Array& resolution = trial.lengths.resolution;
  const auto length = [&](const Array& step) { return sum(chain(abs(step), 1 / resolution)); };
  const Array rate = length(trial.step) / length(trial.move);
  const Array negligible = tolerances.epsilon * (abs(trial.x) + resolution);
  return (rate < 0.25) & ~within(rate * trial.step, negligible);
}

// A short step does not show that a root is near if the slope is falling, as it does beside a pole.
Array has_converged(const Tolerances& tolerances, const State& state, const Trial& trial) {
  const Array is_approach = (state.steps > 0) & trial.is_better & ~trial.slope_fell;
  const Array is_short = (is_approach & within(trial.step, trial.lengths.resolution)) |
                         (trial.slope_held & within(trial.step, trial.lengths.requested));
  if (tolerances.is_given) {
    return trial.is_exact | is_short;
  }
  const Array may_go_on = trial.is_better & (state.steps + 1 < tolerances.max_steps);
  return trial.is_exact | (is_short & ~(may_go_on & is_still_gaining(tolerances, trial)));
}

// If the slope holds and a move still gains nothing, there is noise in f, or a steep part between
// the two points. A closer look finds the second.
Array has_stalled(const State& state, const Trial& trial) {
  const Array has_looked = (trial.damping <= closer_look) | within(trial.move, state.resolution);
  return trial.slope_held & ~trial.is_better &
         (within(state.step, trial.lengths.truncation) |
          (has_looked & within(state.step, trial.lengths.tolerable)));
}

State advance(const Problem& problem, const State& state) {
  const Tolerances& tolerances = problem.tolerances;
  const Trial trial(problem, state);
  const Array is_first = state.steps == 0;
  const Array is_usable = trial.is_finite & ~trial.is_singular;
  const Array converged = is_usable & has_converged(tolerances, state, trial);
  const Array ends_well = converged | (is_usable & has_stalled(state, trial));
  const Array accepted = is_usable & (is_first | trial.is_better | converged);

  State next;
  next.steps = state.steps + 1;
  next.retreat = ones({});
  next.x =
      where(converged, confined(problem, trial.x + trial.step), where(accepted, trial.x, state.x));
  next.step = where(is_first, at_least_rounding(trial.step, trial.x),
                    where(accepted, trial.step, state.step));
  next.inverse = where(accepted, trial.inverse, state.inverse);
  next.resolution = where(accepted, trial.lengths.resolution, state.resolution);
  next.reach = maximum(state.reach, abs(next.x));
  next.damping =
      where(is_first, 1.0,
            where(accepted, minimum(4 * trial.damping, 1),
                  where(trial.is_finite, trial.damping / 2, trial.damping * retreat_factor)));
  // Noise can hold the slope too, but only over a move that it hides.
  const Array has_held = accepted & trial.slope_held & ~within(trial.move, state.resolution);
  next.halvings = count_halvings(state.halvings, accepted & ~is_first & trial.slope_fell, has_held);

  const Array gives_up = (next.steps >= tolerances.max_steps) | (is_first & ~is_usable) |
                         (next.damping < tolerances.epsilon * tolerances.epsilon) | trial.is_exact;
  const Array is_multiple =
      suggests_multiple_root(next.halvings) & within(state.step, trial.lengths.close);
  const Array failure = where(is_first & ~trial.is_finite, +not_finite, +lost);
  const Array ending =
      where(trial.is_singular | is_multiple, +singular, where(ends_well, +found, failure));
  next.status = where(ends_well | gives_up, ending, +searching);
  return next;
}

}  // namespace

Outcome damped_newton(const Problem& problem) {
  const Array& x0 = problem.x0;
  const State first{.status = +searching,
                    .steps = 0,
                    .retreat = zeros({}),
                    .x = x0,
                    .step = zeros_like(x0),
                    .inverse = zeros({x0.shape(0), x0.shape(0)}, x0.dtype()),
                    .resolution = zeros_like(x0),
                    .reach = zeros_like(x0),
                    .damping = ones({}, x0.dtype()),
                    .halvings = 0};
  const State last = State::of(
      iterate([&](const Arrays& state) { return advance(problem, State::of(state)).flat(); },
              first.flat(), problem.tolerances.max_steps));
  return {last.status, last.steps, last.x};
}

}  // namespace pullback::detail::newton
