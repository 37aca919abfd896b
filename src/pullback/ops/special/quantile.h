// The inverses of the tails.
#pragma once

#include "pullback/ops/special/jet_loops.h"
#include "pullback/ops/special/tail_rule.h"

namespace pullback::elementwise::wide {

// With L = -log(p), a gamma variable is below the first, or above the second, with a probability
// of at most p. They are Chernoff's bounds, and that of the power series' first term.
template <class T>
T gamma_bound_below(T a, T log_p) {
  const T normal = a - sqrt(-2 * log_p) * sqrt(a);
  const T power = a * exp(log_p / a - 1);
  return select(normal > power, normal, power);
}

template <class T>
T gamma_bound_above(T a, T log_p) {
  return a + sqrt(-2 * log_p) * sqrt(a) - log_p;
}

// The r > 0 at which a tail has the logarithm `given[0]`. That tail is the lower where `given[1]`
// is 1, and the upper where it is -1. `at(given, r)` is the Tail and the logarithm of the density
// of log(r). The latter is concave in log(r), and so are those of both tails, so Newton's method
// closes in steadily from a `start` in the tail. A root that is out of range ends as 0 or inf.
template <class J, std::size_t G>
J::Number solve_tail(Mask<J> needed, const J& start, const std::array<J, G>& given,
                     const auto& at) {
  using T = J::Number;
  const auto is_in_range = [](T r) { return (r > 0) & (r < infinity); };
  const auto step = [&](auto& state, auto& own, T /*n*/) {
    const auto [tail, log_density] = at(own, state[0]);
    const T log_direct = tail.exponent.value() + log(share(tail.p, tail.q).value());
    const T log_other = log(complement(tail, exp(log_direct)));
    const T log_tail = select(tail.is_lower ^ (own[1].value() < 0), log_direct, log_other);
    const T miss = own[0].value() - log_tail;
    const T change = own[1].value() * miss * exp(log_tail - log_density);
    const T next = state[0].value() * exp(change);
    // What is left after a step is about its square.
    const auto moves = (abs(change) + abs(miss) > 1e-9) & (abs(change) > 4e-16);
    const Mask<J> goes_on = moves & (next != state[0].value()) & is_in_range(next);
    state[0] = state[0].like(next);
    return goes_on;
  };
  constexpr int most_newton_steps = 100;  // About 5 are usual, and 20 where a shape is tiny.
  return repeat(needed & is_in_range(start.value()), most_newton_steps, std::array{start}, given,
                step)
      .value();
}

// From tail(x, shapes) = p, by the implicit function rule. `member(orders, kind)` is a derivative
// of the tail at the solution. The logarithms' ratio keeps its own derivatives in range.
inline Factors quantile_partial(const Array& p, const Array& x, std::size_t index,
                                const auto& member) {
  if (index == 0) {
    return 1 / member({0, 0, 1}, 0);
  }
  const Array in_shape = member({index == 1 ? 1 : 0, index == 2 ? 1 : 0, 0}, logarithmic);
  return where(((p == 0) | (p == 1)) & ~isnan(x), 0, -in_shape / member({0, 0, 1}, logarithmic));
}

}  // namespace pullback::elementwise::wide
