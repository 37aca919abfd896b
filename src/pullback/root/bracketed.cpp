// Newton's method inside a bracket. It bisects when a step would leave the bracket, or is not half
// as long as the one before last.
//
// The ends are evaluated by the steps numbered -2 and -1. Before the loop, an ODE solver would take
// their signs for switches.
#include <limits>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/root/search.h"

namespace pullback::detail::newton {
namespace {

struct State {
  Array status;
  Array steps;
  Array retreat;
  Array x;          // Where to evaluate next,
  Array is_newton;  // and whether Newton's step led there.
  // The latest points at which f was below and above zero, or NaN.
  Array below;
  Array above;
  // The latest point at which it had any value, and its slope there.
  Array last_x;
  Array slope;
  Array last_move;
  Array reach;
  Array halvings;
  Array outer_slope;  // Before the moves became short. Bisection halves that of a cusp by chance.

  static State of(const Arrays& all) {
    return {all[0], all[1], all[2], all[3],  all[4],  all[5], all[6],
            all[7], all[8], all[9], all[10], all[11], all[12]};
  }
  [[nodiscard]] Arrays flat() const {
    return {status, steps, retreat,   x,     is_newton, below,      above,
            last_x, slope, last_move, reach, halvings,  outer_slope};
  }
};

Array to_scalar(const Array& x) { return reshape(x, {}); }

class Step {
 public:
  Step(const Problem& problem, const State& state)
      : problem_(problem),
        state_(state),
        x_(where(state.retreat * (1 - state.retreat) == 0, state.x,
                 toward_last(state.x, astype(state.retreat, state.x.dtype())))) {
    const Array x = reshape(x_, {1});
    const Assessment point = problem.equations.assess(x, problem.parameters);
    residual_ = to_scalar(point.residual);
    slope_ = to_scalar(point.jacobian);
    newton_ = -chain(residual_, to_scalar(point.inverse));
    is_singular_ = (slope_ == 0) | (to_scalar(point.uncertainty.slope_error) >= 1);
    lengths_ = problem.tolerances.lengths(x, point.uncertainty, state.reach, abs(x - problem.x0));
    slope_held_ = abs(slope_ - state.slope) < abs(state.slope) / 4;
    slope_fell_ = abs(slope_) < 0.75 * abs(state.slope);
    remember();
    choose_point();
    judge();
  }

  [[nodiscard]] const State& next() const { return next_; }

 private:
  [[nodiscard]] Array toward_last(const Array& x, const Array& fraction) const {
    return state_.last_x + fraction * (x - state_.last_x);
  }

  void remember() {
    const Array has_value = ~isnan(residual_);
    next_.steps = state_.steps + 1;
    // The ends and the start are the user's, so there is no stepping back from them.
    next_.retreat = astype(next_.steps > 0, DType::float64);
    next_.below = where(residual_ < 0, x_, state_.below);
    next_.above = where(residual_ > 0, x_, state_.above);
    next_.last_x = where(has_value, x_, state_.last_x);
    next_.slope = where(has_value, slope_, state_.slope);
    next_.last_move =
        where(has_value & (state_.steps > 0), abs(x_ - state_.last_x), state_.last_move);
    next_.reach = where(state_.steps < 0, state_.reach, maximum(state_.reach, abs(x_)));
    // Noise can hold the slope too, but only over a move that it hides.
    const Array has_held = slope_held_ & ~within(next_.last_move, lengths_.resolution);
    next_.halvings = count_halvings(state_.halvings, slope_fell_ & (state_.steps > 0), has_held);
    is_close_ = within(next_.last_move, lengths_.close);
    next_.outer_slope = where(is_close_, state_.outer_slope, next_.slope);
  }

  // How far to go toward an infinite end. Only with no move, slope or x to go by is it a constant.
  [[nodiscard]] Array stride() const {
    const Array guess = where(isfinite(newton_), abs(newton_), where(x_ == 0, 1.0, abs(x_)));
    const Array& last = next_.last_move;
    return at_least_rounding(
        where(isfinite(last), minimum(maximum(guess, 4 * last), 64 * last), guess), x_);
  }

  void choose_point() {
    const Array low = minimum(next_.below, next_.above);
    const Array high = maximum(next_.below, next_.above);
    const Array target = x_ + at_least_rounding(newton_, x_);
    const Array is_check = ~state_.is_newton & within(newton_, lengths_.resolution);
    next_.is_newton = (state_.steps >= 0) & (target > low) & (target < high) &
                      ((abs(newton_) <= state_.last_move / 2) | is_check);
    const Array stride = this->stride();
    const Array middle = where(
        isfinite(high), where(isfinite(low), low / 2 + high / 2, high - stride), low + stride);
    const Array inside = where(isnan(residual_), toward_last(x_, retreat_factor),
                               where(next_.is_newton, target, middle));
    const Array start = minimum(maximum(to_scalar(problem_.x0), low), high);
    next_.x = where(state_.steps == -2, to_scalar(problem_.upper),
                    where(state_.steps == -1, start, inside));
  }

  // Next to a pole Newton's step is short too, but it points out of the bracket, or the slope falls
  // along it. Noise is told from a steep part of f as in the damped search.
  void judge() {
    const Array width = next_.above - next_.below;
    const Array inward = isfinite(x_) & isfinite(slope_) & (slope_ * sign(width) > 0);
    const Array followed = state_.is_newton & inward;
    const Array converged = ((residual_ == 0) & isfinite(x_)) |
                            (followed & ((~slope_fell_ & within(newton_, lengths_.resolution)) |
                                         (slope_held_ & within(newton_, lengths_.requested))));
    const Array pinned = isfinite(x_) & (abs(width) <= 4 * epsilon_of(x_.dtype()) * abs(x_));
    const Array has_looked = pinned | within(width, lengths_.requested) |
                             (slope_held_ & (abs(width) <= closer_look * abs(newton_)));
    const Array gained_nothing = followed & slope_held_ & (abs(newton_) > next_.last_move / 2);
    const Array stalled = (gained_nothing & within(newton_, lengths_.truncation)) |
                          (inward & has_looked & within(newton_, lengths_.tolerable));
    const Array exhausted = (next_.steps >= problem_.tolerances.max_steps) | pinned;
    const Array is_multiple = suggests_multiple_root(next_.halvings) & is_close_ &
                              (abs(slope_) < abs(next_.outer_slope) / 8);

    const Array is_narrow = pinned | (abs(width) <= problem_.tolerances.epsilon * next_.reach);
    Array status = where(exhausted, where(is_narrow, +jumps, +lost), +searching);
    status = where((state_.steps == -1) & isnan(width), +same_sign, status);
    status = where(isnan(residual_) & (exhausted | (state_.steps <= 0)), +not_finite, status);
    status = where(converged | stalled, where(is_singular_, +singular, +found), status);
    next_.status = where((status != +searching) & is_multiple, +singular, status);
    next_.x = where(next_.status == +searching, next_.x, where(converged, x_ + newton_, x_));
  }

  const Problem& problem_;
  const State& state_;
  Array x_;
  State next_;
  Array residual_;
  Array slope_;
  Array newton_;
  Lengths lengths_;
  Array is_singular_;
  Array is_close_;
  Array slope_held_;
  Array slope_fell_;
};

}  // namespace

Outcome bracketed_newton(const Problem& problem) {
  using Limits = std::numeric_limits<double>;
  const Array unknown = full({}, Limits::quiet_NaN(), problem.x0.dtype());
  const Array far = full({}, Limits::infinity(), problem.x0.dtype());
  const State first{.status = +searching,
                    .steps = -2,
                    .retreat = zeros({}),
                    .x = to_scalar(problem.lower),
                    .is_newton = false,
                    .below = unknown,
                    .above = unknown,
                    .last_x = unknown,
                    .slope = far,
                    .last_move = far,
                    .reach = zeros({}, problem.x0.dtype()),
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
