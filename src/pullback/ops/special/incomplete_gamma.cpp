// The tails of the gamma distribution. The one on x's side of a + 1 is computed: by a power series
// for a < 1 below that point, by quadrature near it for a large a, and otherwise by a fraction.
#include "pullback/ops/special/incomplete.h"
#include "pullback/ops/special/quantile.h"
#include "pullback/ops/special/tail_sums.h"

namespace pullback {
namespace elementwise::wide {
namespace {

template <class J>
class GammaLaw {
 public:
  using T = J::Number;

  GammaLaw(const J& place, const J& shape)
      : x(finite(place.with_value(abs(place.value())))),
        is_valid((shape.value() >= 0) & (place.value() >= 0) &
                 ((shape.value() > 0) | (place.value() > 0)) &
                 ((shape.value() < infinity) | (place.value() < infinity))),
        a_(finite(shape)),
        is_at_limit_((shape.value() == infinity) | (place.value() == infinity) |
                     (place.value() == 0)),
        is_lower_((place.value() - shape.value() < 1) & is_valid),
        excess_((x - a_ - 1) / (a_ + 1)),
        rest_(log_gamma_rest(a_ + 1)) {}

  [[nodiscard]] Tail<J> tail() const {
    const Mask<J> is_small = is_lower_ & (a_.value() < 1);
    const auto is_turned = [](T a, T x) { return (a < tiny_shape) & (x > 0); };
    const auto by_series = [&is_turned](const auto& given) {
      const J& a = given[0];
      const J& x = given[1];
      const J e = log(x) - log_gamma_slope(a.literal(1), a) + log_power_series(a, a.literal(0), x);
      const Mask<J> turns = is_turned(a.value(), x.value());
      return branch(
          turns, [&] { return log(shortfall(turns, a, e)) + log1p(a); }, [&] { return a * e; });
    };
    const auto by_others = [&] { return log_front() - log(divisor(!is_small) / (a_ + 1)); };
    const J usual = branch(is_small, [&] { return x.literal(0); }, by_others);
    const J exponent = where_needed(is_small, std::array{a_, x}, by_series, usual);
    const Mask<J> is_lower = is_lower_ & !is_turned(a_.value(), x.value());
    return {is_lower, select(is_lower, x.literal(1), a_),
            x.like(select(is_lower, constant_like(x.value(), 0), 1)),
            exponent.with_value(select(is_at_limit_, -infinity, exponent.value()))};
  }

  [[nodiscard]] J density() const {
    const auto beside_zero = [&] {
      const J log_gamma = a_ * log1p(a_) - (a_ + 1) + rest_;
      return power_times_exp(x, log(x.value()), a_ - 1, -x - log_gamma);
    };
    const auto elsewhere = [&] { return exp(log_front() - log(x)); };
    return chain(a_, branch(excess_.value() < -0.9, beside_zero, elsewhere));
  }

  // log(x^a exp(-x) / Gamma(a + 1)), with its large terms cancelled by hand.
  [[nodiscard]] J log_front() const {
    const auto near = [&] { return a_ * log1p_minus(excess_) - excess_; };
    const auto far = [&] {
      const T ratio = x.value() / (a_.value() + 1);
      return a_ * log_of_ratio(excess_, ratio, log(x) - log1p(a_)) - (x - a_ - 1);
    };
    return branch(abs(excess_.value()) <= 0.5, near, far) - rest_;
  }

  J x;
  Mask<J> is_valid;

 private:
  // That front, times a + 1 for the lower tail and a for the upper, over the tail.
  [[nodiscard]] J divisor(Mask<J> needed) const {
    const J lambda = select(is_lower_, a_ - x, x - a_);
    const T a = a_.value();
    const Mask<J> is_central = is_beside_large_mean(a, lambda.value() / a * lambda.value());
    const J side = x.like(select(is_lower_, constant_like(a, -1), 1));

    // Legendre's fraction serves the upper tail.
    const auto terms = [](const auto& given, T m) {
      const auto lower = [&] {
        return lower_fraction_terms(given[0], given[0].literal(0), given[1], given[2], m);
      };
      const auto legendre = [&] { return std::pair{(given[0] - m) * m, given[2] + (2 * m + 1)}; };
      return branch(given[3].value() < 0, lower, legendre);
    };
    const J fraction = continued_fraction(needed & is_valid & !is_central, lambda + 1,
                                          std::array{a_, x, lambda, side}, terms);

    // Over the points x (1 + side v).
    const auto exponent = [](const auto& given, T v) {
      const auto& [shape, gap, sign, width] = given;
      return (shape - 1) * log1p_minus(sign * v) - (gap + sign) * v;
    };
    const auto integrated = [&] {
      const std::array given{a_, lambda, side, x.like(1 / sqrt(a))};
      return select(is_lower_, 1 + 1 / a_, x.literal(1)) /
             normal_like_integral(is_central, given, exponent);
    };
    return branch(is_central, integrated, [&] { return fraction; });
  }

  J a_;
  Mask<J> is_at_limit_;
  Mask<J> is_lower_;
  J excess_;  // x / (a + 1) - 1
  J rest_;
};

struct GammaTraits : Rule {
  static constexpr auto name = "gammainc";
  static constexpr std::size_t arity = 2;
  static constexpr int kinds = 4;
  static constexpr Singularities singularities{.steep_operand = 0};
};

using GammaRule = TailRule<GammaLaw, GammaTraits>;

// The x at which the tail of a member's kind is p.
class GammaQuantile : public Rule {
 public:
  static constexpr auto name = "gammaincinv";
  static constexpr std::size_t arity = 2;
  static constexpr int kinds = 2;
  static constexpr Singularities singularities{.steep_operand = 0, .low = 0, .high = 1};

  explicit GammaQuantile(Member member) : is_upper_(member.kind == 1) {}

  template <class T>
  [[nodiscard]] T value(T p, T a) const {
    using J = Jet<T, 1>;
    const Mask<J> is_valid = (p >= 0) & (p <= 1) & (a > 0) & (a < infinity);
    const T log_lower = is_upper_ ? log1p(-p) : log(p);
    const T log_upper = is_upper_ ? log(p) : log1p(-p);
    const Mask<J> is_lower = log_lower < log_upper;
    // This is nearly the root if it is small.
    const T power = exp((log_lower + values::lgamma_right(a + 1)) / a);
    const T bound =
        select(is_lower, gamma_bound_below(a, log_lower), gamma_bound_above(a, log_upper));
    const T start = select((power < 0.01) & (log_upper > -infinity), power, bound);
    const J shape(Powers::none(), a);
    const std::array given{shape.like(select(is_lower, log_lower, log_upper)),
                           shape.like(select(is_lower, constant_like(a, 1), -1)), shape};
    const auto at = [](const auto& own, const J& x) {
      const GammaLaw<J> law(x, own[2]);
      return std::pair{law.tail(), law.log_front().value() + log(own[2].value())};
    };
    // A shape of 0 has quantiles only at the ends, as in SciPy.
    const T at_end = select(is_lower, constant_like(a, 0), infinity);
    return select(is_valid, solve_tail(is_valid, shape.like(start), given, at),
                  select((a == 0) & ((p == 0) | (p == 1)), at_end, not_a_number));
  }

  [[nodiscard]] Factors partial(const Arrays& x, const Array& y, std::size_t index) const {
    return quantile_partial(x[0], y, index, [&](std::array<int, 3> orders, int kind) {
      return GammaRule::member({y, x[1]}, orders, is_upper_ ? kind | upper : kind);
    });
  }

 private:
  bool is_upper_;
};

template <class R>
Array of_shape(std::string_view caller, int kind, const Array& a, const Array& x) {
  const auto f = [kind](const Array& shape, const Array& place) {
    return apply<R>({place, shape}, {0, kind});
  };
  return widened(caller, f, a, x);
}

}  // namespace
}  // namespace elementwise::wide

namespace wide = elementwise::wide;

Array special::gammainc(const Array& a, const Array& x) {
  return wide::of_shape<wide::GammaRule>("gammainc", 0, a, x);
}

Array special::gammaincc(const Array& a, const Array& x) {
  return wide::of_shape<wide::GammaRule>("gammaincc", wide::upper, a, x);
}

Array special::log_gammainc(const Array& a, const Array& x) {
  return wide::of_shape<wide::GammaRule>("log_gammainc", wide::logarithmic, a, x);
}

Array special::log_gammaincc(const Array& a, const Array& x) {
  return wide::of_shape<wide::GammaRule>("log_gammaincc", wide::logarithmic | wide::upper, a, x);
}

Array special::gammaincinv(const Array& a, const Array& y) {
  return wide::of_shape<wide::GammaQuantile>("gammaincinv", 0, a, y);
}

Array special::gammainccinv(const Array& a, const Array& y) {
  return wide::of_shape<wide::GammaQuantile>("gammainccinv", 1, a, y);
}

}  // namespace pullback
