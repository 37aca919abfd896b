// Newton's method inside a bracket. It bisects when a step would leave the bracket, or is not half
// as long as the one before last.
//
// The ends are evaluated by the steps numbered -2 and -1. Before the loop, an ODE solver would take
// their signs for switches.
#include <limits>

#include "pullback/ops/arithmetic.h"
#include "pullback/ops/create.h"
#include "pullback/ops/shape.h"
#include "pullback/root/iterate.h"
#include "pullback/root/search.h"

namespace pullback::detail::newton {
namespace {

struct State {
  Array status;
  Array steps;
  Array x;  // Where to evaluate next.
  // The latest points at which f was below and above zero, or NaN.
  Array below;
  Array above;
  // At the point before: the slope, and where Newton's step led.
  Array slope;
  Array target;
  Array last_move;
  Array older_move;
  Array halvings;
  Array outer_slope;  // Before the moves became short. Bisection halves that of a cusp by chance.

  static State of(const Arrays& all) {
    return {all[0], all[1], all[2], all[3], all[4], all[5],
            all[6], all[7], all[8], all[9], all[10]};
  }
  [[nodiscard]] Arrays flat() const {
    return {status, steps,     x,          below,    above,      slope,
            target, last_move, older_move, halvings, outer_slope};
  }
};

Array to_scalar(const Array& x) { return reshape(x, {}); }

class Step {
 public:
  Step(const Problem& problem, const State& state) : problem_(problem), state_(state) {
    const auto [residual, jacobian] =
        problem.equations.linearize(reshape(state.x, {1}), problem.parameters);
    residual_ = to_scalar(residual);
    next_.steps = state.steps + 1;
    next_.slope = to_scalar(jacobian);
    next_.below = where(residual_ < 0, state.x, state.below);
    next_.above = where(residual_ > 0, state.x, state.above);
    newton_ = -chain(residual_, 1 / next_.slope);
    slope_held_ = abs(next_.slope - state.slope) < abs(state.slope) / 4;
    next_.target = state.x + newton_;
    const Array is_close = problem.tolerances.is_close(state.last_move, state.x);
    const Array halved = is_close & (abs(next_.slope) < 0.75 * abs(state.slope));
    next_.halvings = count_halvings(state.halvings, halved, slope_held_);
    next_.outer_slope = where(is_close, state.outer_slope, next_.slope);
    choose_point();
    judge();
  }

  [[nodiscard]] const State& next() const { return next_; }

 private:
  void choose_point() {
    const Array low = minimum(next_.below, next_.above);
    const Array high = maximum(next_.below, next_.above);
    const Array& target = next_.target;
    const Array trusted =
        (target > low) & (target < high) & (abs(newton_) <= state_.older_move / 2);
    // Toward an infinite end it doubles its reach instead.
    const Array middle =
        where(isfinite(high), where(isfinite(low), low / 2 + high / 2, high - abs(high) - 1),
              low + abs(low) + 1);
    const Array inside = where(trusted, target, middle);
    const Array start = minimum(maximum(to_scalar(problem_.x0), low), high);
    const Array at_end = state_.steps < 0;
    next_.x = where(at_end, where(state_.steps == -2, to_scalar(problem_.upper), start), inside);
    next_.last_move = where(at_end, state_.last_move, abs(inside - state_.x));
    next_.older_move = state_.last_move;
  }

  // Next to a pole Newton's step is short too, but points out of the bracket.
  void judge() {
    const Tolerances& tolerances = problem_.tolerances;
    const Array& x = state_.x;
    const Array width = next_.above - next_.below;
    const Array inward = isfinite(x) & isfinite(next_.slope) & (next_.slope * sign(width) > 0);
    const Array pinned = tolerances.met(maximum(abs(width) - tolerances.floor, 0), x);
    const Array is_noise = slope_held_ & (abs(next_.target - state_.target) > state_.last_move / 2);
    const Array exhausted =
        (next_.steps >= tolerances.max_steps) | (isfinite(x) & tolerances.is_rounding(width, x));
    const Array converged =
        ((residual_ == 0) & isfinite(x)) |
        (inward & (tolerances.is_rounding(newton_, x) | (slope_held_ & tolerances.met(newton_, x)) |
                   (tolerances.met_loosely(newton_, x) & (is_noise | (pinned & exhausted)))));
    const Array is_multiple =
        suggests_multiple_root(next_.halvings) & (abs(next_.slope) < abs(next_.outer_slope) / 8);

    Array status = where(exhausted, where(pinned, +jumps, +lost), +searching);
    status = where((state_.steps == -1) & isnan(width), +same_sign, status);
    status = where(isnan(residual_), +not_finite, status);
    status = where(converged, where(next_.slope == 0, +singular, +found), status);
    next_.status = where((converged | exhausted) & is_multiple, +singular, status);
    next_.x = where(next_.status == +searching, next_.x, where(converged, next_.target, x));
  }

  const Problem& problem_;
  const State& state_;
  State next_;
  Array residual_;
  Array newton_;
  Array slope_held_;
};

}  // namespace

Outcome bracketed_newton(const Problem& problem) {
  using Limits = std::numeric_limits<double>;
  const Array unknown = full({}, Limits::quiet_NaN(), problem.x0.dtype());
  const Array far = full({}, Limits::infinity(), problem.x0.dtype());
  const State first{.status = +searching,
                    .steps = -2,
                    .x = to_scalar(problem.lower),
                    .below = unknown,
                    .above = unknown,
                    .slope = far,
                    .target = far,
                    .last_move = far,
                    .older_move = far,
                    .halvings = 0,
                    .outer_slope = far};
  const auto step = [&](const Arrays& all) {
    const State state = State::of(all);
    return Step(problem, state).next().flat();
  };
  const State last = State::of(iterate(step, first.flat(), problem.tolerances.max_steps));
  return {last.status, last.steps, reshape(last.x, {1})};
}

}  // namespace pullback::detail::newton
