// The tails of the beta distribution, on series. The one on x's side of (a + 1) / (a + b + 2) is
// computed, as the lower tail with the shapes in that order: by a power series for a < 1, by
// quadrature near that point for large shapes, and otherwise by a continued fraction.
#pragma once

#include "pullback/ops/special/tail_rule.h"
#include "pullback/ops/special/tail_sums.h"

namespace pullback::elementwise::wide {

// A shape, with its own one of x and 1 - x.
template <class J>
struct BetaSide {
  J shape;
  J x;
  J log_x;
};

// What Stirling's formula leaves of lgamma(a + b + 1) - lgamma(a + 1) - lgamma(b + 1).
template <class J>
J log_binomial_rest(const J& a, const J& b) {
  return log_gamma_rest(a + b + 2) - log_gamma_rest(a + 1) - log_gamma_rest(b + 1) +
         log1p(1 / (a + b + 1));
}

// And the part that it gives.
template <class J>
J log_binomial_main(const J& a, const J& b) {
  return a * log1p((b + 1) / (a + 1)) + b * log1p((a + 1) / (b + 1));
}

template <class J>
class BetaTail {
 public:
  using T = J::Number;

  // lambda = a (1 - x) - b x.
  BetaTail(const BetaSide<J>& left, const BetaSide<J>& right, const J& lambda)
      : is_lower_(lambda.value() + (right.x.value() - left.x.value()) > 0),
        a_(select(is_lower_, left.shape, right.shape)),
        b_(select(is_lower_, right.shape, left.shape)),
        x_(select(is_lower_, left.x, right.x)),
        y_(select(is_lower_, right.x, left.x)),
        log_x_(select(is_lower_, left.log_x, right.log_x)),
        log_y_(select(is_lower_, right.log_x, left.log_x)),
        lambda_(select(is_lower_, lambda, -lambda)),
        rest_(log_binomial_rest(left.shape, right.shape)) {}

  [[nodiscard]] Tail<J> tail(Mask<J> is_valid) const {
    const Mask<J> is_small = a_.value() < 1;
    const auto is_turned = [](const auto& given) {
      return (given[0].value() < tiny_shape) & (given[1].value() < huge) &
             (given[3].value() > -infinity);
    };
    const auto by_series = [&is_turned](const auto& given) {
      const J& a = given[0];
      const J& b = given[1];
      const J e = given[3] + (log_gamma_slope(b + 1, a) - log_gamma_slope(a.literal(1), a)) +
                  log_power_series(a, given[2], b * given[2]);
      const Mask<J> turns = is_turned(given);
      return branch(
          turns, [&] { return log1p(b * shortfall(turns, a, e)); }, [&] { return a * e; });
    };
    const auto by_others = [&] {
      return log_front() - log(divisor(is_valid & !is_small) / (a_ + 1));
    };
    const J usual = branch(is_small, [&] { return a_.literal(0); }, by_others);
    const std::array given{a_, b_, x_, log_x_};
    const J exponent = where_needed(is_valid & is_small, given, by_series, usual);
    const Mask<J> turns = is_turned(given);
    return {is_lower_ != turns, select(turns, a_, b_), select(turns, b_, a_),
            exponent.with_value(select(log_x_.value() == -infinity, -infinity, exponent.value()))};
  }

  [[nodiscard]] J density() const {
    const auto beside_end = [&] {
      const J others = log_binomial_main(a_, b_);
      return power_times_exp(x_, log_x_.value(), a_ - 1, others + rest_ + (b_ - 1) * log_y_);
    };
    const auto elsewhere = [&] { return exp(log_front() - log_x_ - log_y_); };
    const Mask<J> is_beside_end = gap().value() > 0.9 * (a_.value() + 1);
    return chain(a_ * share(b_, a_), branch(is_beside_end, beside_end, elsewhere));
  }

  // The logarithm of the density of log(x / y).
  [[nodiscard]] T log_odds_density() const {
    return log_front().value() + log(a_.value()) + log(share(b_, a_).value());
  }

 private:
  // (a + 1) - (a + b + 2) x.
  [[nodiscard]] J gap() const { return lambda_ + (y_ - x_); }

  // log(x^a y^b Gamma(a + b + 1) / (Gamma(a + 1) Gamma(b + 1))), with its large terms cancelled.
  [[nodiscard]] J log_front() const {
    const J fall = -gap() / (a_ + 1);
    const J rise = gap() / (b_ + 1);
    const auto near = [&] {
      return a_ * log1p_minus(fall) + b_ * log1p_minus(rise) - (fall + rise);
    };
    const auto term = [](const J& own, const J& other, const J& excess, const J& x,
                         const J& log_x) {
      const J odds = (other + 1) / (own + 1);
      return own * log_of_ratio(excess, x.value() * (1 + odds.value()), log_x + log1p(odds));
    };
    const auto far = [&] {
      return term(a_, b_, fall, x_, log_x_) + term(b_, a_, rise, y_, log_y_);
    };
    return branch((fall.value() >= -0.5) & (rise.value() <= 0.5), near, far) + rest_;
  }

  // That front, times (a + 1) b / (a + b), over the tail.
  [[nodiscard]] J divisor(Mask<J> needed) const {
    const T size = a_.value() * share(b_, a_).value();
    const Mask<J> is_central =
        needed & is_beside_large_mean(size, lambda_.value() / size * lambda_.value());
    const auto terms = [](const auto& given, T m) {
      return lower_fraction_terms(given[0], given[1], given[2], given[3], m);
    };
    const J fraction = continued_fraction(needed & !is_central, lambda_ + 1,
                                          std::array{a_, x_, b_ * x_, lambda_}, terms);

    // Over the points x (1 - y v).
    const auto exponent = [](const auto& given, T v) {
      const auto& [a, b, x, y, lambda, width] = given;
      return (a - 1) * log1p_minus(y * -v) + (b - 1) * log1p_minus(x * v) - (lambda + (x - y)) * v;
    };
    const auto integrated = [&] {
      const std::array given{a_, b_, x_, y_, lambda_, a_.like(1 / sqrt(size))};
      return (1 + 1 / a_) / normal_like_integral(is_central, given, exponent);
    };
    return branch(is_central, integrated, [&] { return fraction; });
  }

  Mask<J> is_lower_;
  J a_;
  J b_;
  J x_;
  J y_;
  J log_x_;
  J log_y_;
  J lambda_;
  J rest_;
};

}  // namespace pullback::elementwise::wide
