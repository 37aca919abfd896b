// The incomplete beta function and its inverse.
#include "pullback/ops/special/beta_tail.h"
#include "pullback/ops/special/incomplete.h"
#include "pullback/ops/special/quantile.h"

namespace pullback {
namespace elementwise::wide {
namespace {

// x and y = 1 - x as one number that loses the digits of neither: x if that is the smaller, and
// otherwise -y = x - 1. The sign of a zero tells the two ends apart.
struct FromNearerEnd : Rule {
  static constexpr auto name = "from_nearer_end";
  static constexpr std::size_t arity = 2;
  template <class T>
  static T value(T x, T y) {
    return select((x >= 0) & (y >= 0), select(x <= y, abs(x), -abs(y)), not_a_number);
  }
  // Outside the domain, the NaN goes to both.
  static Factors partial(const Arrays& x, const Array& /*y*/, std::size_t index) {
    return index == 0 ? where(x[0] > x[1], 0.0, 1.0) : where(x[0] <= x[1], 0.0, -1.0);
  }
};

template <class J>
class BetaLaw {
 public:
  using T = J::Number;

  BetaLaw(const J& from_end, const J& a, const J& b)
      : x(from_end),
        is_valid((a.value() >= 0) & (b.value() >= 0) & (abs(from_end.value()) <= 1) &
                 ((a.value() > 0) | (b.value() > 0)) &
                 ((a.value() < infinity) | (b.value() < infinity))),
        is_at_limit_((a.value() == infinity) | (b.value() == infinity)),
        tails_(tails(from_end, finite_beside(a, b), finite_beside(b, a))) {}

  [[nodiscard]] Tail<J> tail() const {
    Tail<J> own = tails_.tail(is_valid);
    own.exponent.set(0, select(is_at_limit_, -infinity, own.exponent.value()));
    return own;
  }
  [[nodiscard]] J density() const { return tails_.density(); }

  J x;
  Mask<J> is_valid;

 private:
  // A shape must stay far below what stands in for an infinite `other`.
  static J finite_beside(const J& own, const J& other) {
    const T lowered = at_most(own.value(), 1e-20 * huge);
    return finite(own.with_value(select(other.value() == infinity, lowered, own.value())));
  }

  static BetaTail<J> tails(const J& from_end, const J& a, const J& b) {
    const Mask<J> is_left = copysign(constant_like(a.value(), 1), from_end.value()) > 0;
    const J near = select(is_left, from_end, -from_end);
    const J far = 1 - near;
    const J log_near = log(near);
    const J log_far = log1p(-near);
    const BetaSide<J> left{a, select(is_left, near, far), select(is_left, log_near, log_far)};
    const BetaSide<J> right{b, select(is_left, far, near), select(is_left, log_far, log_near)};
    // Near the mean lambda cancels, so the rounding of a + b is put back.
    const T total = a.value() + b.value();
    const T part = total - a.value();
    const T lost = (a.value() - (total - part)) + (b.value() - part);
    const T lambda = fma(-total, from_end.value(), select(is_left, a.value(), -b.value())) -
                     lost * from_end.value();
    return {left, right, (a * right.x - b * left.x).with_value(lambda)};
  }

  Mask<J> is_at_limit_;
  BetaTail<J> tails_;
};

struct BetaTraits : Rule {
  static constexpr auto name = "betainc";
  static constexpr std::size_t arity = 3;
  static constexpr int kinds = 2;
  static constexpr Singularities singularities{.steep_operand = 0};
};

using BetaRule = TailRule<BetaLaw, BetaTraits>;

Array lower_tail(int kind, const Array& a, const Array& b, const Array& x, const Array& y) {
  return apply<BetaRule>({apply<FromNearerEnd>({x, y}), a, b}, {0, kind});
}

// Where the lower tail is p, from the nearer end. It solves for the odds in the smaller tail.
struct BetaQuantile : Rule {
  static constexpr auto name = "betaincinv";
  static constexpr std::size_t arity = 3;
  static constexpr Singularities singularities{.steep_operand = 0, .low = 0, .high = 1};

  template <class T>
  static T value(T p, T first, T second) {
    using J = Jet<T, 1>;
    const Mask<J> is_valid =
        (p >= 0) & (p <= 1) & (first > 0) & (second > 0) & (first + second < infinity);
    const Mask<J> is_lower = p <= 0.5;
    const J a(Powers::none(), select(is_lower, first, second));
    const J b = a.like(select(is_lower, second, first));
    const T log_p = log(select(is_lower, p, 1 - p));
    // Two bounds: from the series' first term, and from the odds as a ratio of gamma variables.
    const J log_scale = log(share(b, a)) + log_binomial_main(a, b) + log_binomial_rest(a, b);
    const T power = exp((log_p - log_scale.value()) / a.value());
    const T log_half = log_p - std::numbers::ln2;
    const T ratio = gamma_bound_below(a.value(), log_half) / gamma_bound_above(b.value(), log_half);
    const J start = a.like(select(ratio > power, ratio, power));
    const std::array given{a.like(log_p), a.literal(1), a, b};
    const T odds = solve_tail(is_valid, start, given, [](const auto& own, const J& r) {
      const J log_y = -log1p(r);
      const BetaSide<J> left{own[2], r / (r + 1),
                             select(r.value() < 1, log(r) + log_y, -log1p(1 / r))};
      const BetaSide<J> right{own[3], 1 / (r + 1), log_y};
      const BetaTail<J> tails(left, right, left.shape * right.x - right.shape * left.x);
      return std::pair{tails.tail(r.value() > 0), tails.log_odds_density()};
    });
    const T from_end = select(odds <= 1, odds, -1) / (1 + odds);
    return select(is_valid, select(is_lower, from_end, -from_end), not_a_number);
  }

  static Factors partial(const Arrays& x, const Array& y, std::size_t index) {
    return quantile_partial(x[0], y, index, [&](std::array<int, 3> orders, int kind) {
      return BetaRule::member({y, x[1], x[2]}, orders, kind);
    });
  }
};

Array from_zero(const Array& from_end) { return from_end + widen(signbit(from_end)); }

}  // namespace
}  // namespace elementwise::wide

namespace wide = elementwise::wide;

Array special::betainc(const Array& a, const Array& b, const Array& x) {
  const auto f = [](const Array& p, const Array& q, const Array& u) {
    return wide::lower_tail(0, p, q, u, 1 - u);
  };
  return wide::widened("betainc", f, a, b, x);
}

Array special::betaincc(const Array& a, const Array& b, const Array& x) {
  const auto f = [](const Array& p, const Array& q, const Array& u) {
    return wide::lower_tail(0, q, p, 1 - u, u);
  };
  return wide::widened("betaincc", f, a, b, x);
}

Array special::betaincinv(const Array& a, const Array& b, const Array& y) {
  const auto f = [](const Array& p, const Array& q, const Array& tail) {
    return wide::from_zero(wide::apply<wide::BetaQuantile>({tail, p, q}));
  };
  return wide::widened("betaincinv", f, a, b, y);
}

Array special::betainccinv(const Array& a, const Array& b, const Array& y) {
  const auto f = [](const Array& p, const Array& q, const Array& tail) {
    return wide::from_zero(-wide::apply<wide::BetaQuantile>({tail, q, p}));
  };
  return wide::widened("betainccinv", f, a, b, y);
}

Array special::log_betainc(const Array& a, const Array& b, const Array& x,
                           const Array& one_minus_x) {
  const auto f = [](const auto&... own) { return wide::lower_tail(wide::logarithmic, own...); };
  return wide::widened("log_betainc", f, a, b, x, one_minus_x);
}

}  // namespace pullback
