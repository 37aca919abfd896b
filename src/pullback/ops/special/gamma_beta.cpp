// The gamma and beta functions, and the counts that they extend.
#include "pullback/ops/elementwise/gamma_values.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/ops/special/wide_rule.h"

namespace pullback {
namespace elementwise::wide {
namespace {

using values::log_gamma, values::stirling_rest;

constexpr double root_two_pi = 2.5066282746310007;
constexpr double log_root_two_pi = 0.9189385332046728;

// Gamma(x) for x >= 0, as two factors that do not overflow. Below 24, Gamma(x + 1) = x Gamma(x)
// leads to between 1 and 2, so every factorial that float64 holds is exact.
template <class T>
std::pair<T, T> gamma_right(T x) {
  const auto near = [&] {
    const T fraction = x - floor(x);
    T product = exp(fraction * (fraction - 1) * values::fits::lgamma_between_zeros(fraction - 0.5));
    for (int k = 1; k < 23; ++k) {
      product = select(x >= k + 1, product * (fraction + k), product);
    }
    return std::pair{product / select(x < 1, x, 1), constant_like(x, 1)};
  };
  const auto far = [&] {
    const T size = at_most(x, 200);
    const T root = pow(size, 0.5 * size - 0.25);
    return std::pair{root_two_pi * exp(-size) * exp(stirling_rest(size)) * root, root};
  };
  return branch(x < 24, near, far);
}

// Gamma(x) Gamma(-x) = -pi / (x sin(pi x)). Next to 0, where that underflows, Gamma is odd.
struct Gamma : Rule {
  static constexpr auto name = "gamma";
  static constexpr Singularities singularities{.steep_operand = 0, .low = -infinity, .high = 0};
  template <class T>
  static T value(T x) {
    const std::pair<T, T> right = gamma_right<T>(abs(x));
    const auto reflected = [&] {
      return select(x == floor(x), not_a_number,
                    -pi / (x * sin_pi(x) * right.first) / right.second);
    };
    return branch(x < -1e-20, reflected, [&] { return copysign(right.first * right.second, x); });
  }
  static Factors partial(const Arrays& x, const Array& y, std::size_t /*index*/) {
    return {digamma(x[0]), y};
  }
};

// polygamma(n, a + b) - polygamma(n, a) for positive a and a + b, however small b is. Each is ten
// steps of its recurrence and its asymptotic series. Those are polynomials in 1 / x, but for one
// logarithm, so their differences are divided differences.
class DigammaGap : public Rule {
 public:
  static constexpr auto name = "digamma_gap";
  static constexpr std::size_t arity = 2;
  static constexpr int highest_order = 8;

  explicit DigammaGap(Member member) : order_(member.order) {
    for (int n = 0; n < order_; ++n) {
      differentiate(step_);
      differentiate(tail_);
      tail_[1] = n == 0 ? 1 : 0;  // From the logarithm.
    }
  }

  template <class T>
  [[nodiscard]] T value(T a, T b) const {
    constexpr int steps = 10;
    const T total = a + b;
    T sum = gap(tail_, a + steps, total + steps, b);
    for (int k = steps - 1; k >= 0; --k) {
      sum = sum + gap(step_, a + k, total + k, b);
    }
    const T growth = b / (a + steps);
    const auto shrunk = [&] { return log((total + steps) / (a + steps)); };
    return order_ > 0 ? sum : sum + branch(growth < -0.5, shrunk, [&] { return log1p(growth); });
  }

  [[nodiscard]] Factors partial(const Arrays& x, const Array& /*y*/, std::size_t index) const {
    return index == 0 ? apply<DigammaGap>({x[0], x[1]}, {order_ + 1})
                      : polygamma(order_ + 1, x[0] + x[1]);
  }

 private:
  static void differentiate(Coefficients& powers) {
    powers.insert(powers.begin(), 0);
    for (int k = 1; k < std::ssize(powers); ++k) {
      powers[k] *= 1 - k;
    }
  }

  // p(1 / to) - p(1 / from), where to - from = b.
  template <class T>
  static T gap(const Coefficients& p, T from, T to, T b) {
    const T u = 1 / from;
    const T v = 1 / to;
    T partial_sum = constant_like(b, p.back());
    T slope = partial_sum;
    for (std::size_t k = p.size() - 2; k > 0; --k) {
      partial_sum = partial_sum * u + p[k];
      slope = slope * v + partial_sum;
    }
    return -(b * v) * u * slope;
  }

  int order_;
  Coefficients step_{0, -1};
  // digamma(x) - log(x), whose coefficients are -B(k) / k.
  Coefficients tail_{
      0,          -0.5, -1.0 / 12,     0, 1.0 / 120, 0, -1.0 / 252,    0, 1.0 / 240,       0,
      -1.0 / 132, 0,    691.0 / 32760, 0, -1.0 / 12, 0, 3617.0 / 8160, 0, -43867.0 / 14364};
};

// digamma(a + b) - digamma(a).
Array digamma_gap(const Array& a, const Array& b) {
  const Array total = a + b;
  return where((a > 0) & (total > 0), apply<DigammaGap>({a, b}), digamma(total) - digamma(a));
}

// Where the poles of Gamma(p) and Gamma(p + q) cancel, and B(p, q) = (-1)^q B(1 - p - q, q).
template <class T>
auto poles_cancel(T p, T q) {
  return (p == floor(p)) & (q == floor(q)) & (q > 0) & (p + q <= 0);
}

// Stirling's formula for the arguments above 8, with its large terms cancelled by hand.
template <class T>
T log_beta(T a, T b) {
  const T low = select(a < b, a, b);
  const T high = select(a < b, b, a);
  const T moved = select(poles_cancel(low, high), 1 - low - high, low);
  const T p = select(moved > high, high, moved);
  const T q = select(moved > high, moved, high);
  const T total = p + q;
  const auto large = [&] {
    const T shrink = log1p(-p / total);
    const auto both = [&] {
      return log_root_two_pi - 0.5 * log(q) + stirling_rest(p) + (p - 0.5) * log(p / total) +
             q * shrink;
    };
    const auto one = [&] { return log_gamma(p) - p * log(total) + (p + (q - 0.5) * shrink); };
    const T finite = branch(p >= 8, both, one) + (stirling_rest(q) - stirling_rest(total));
    return select((q == infinity) & (p > 0), -infinity, finite);
  };
  const auto small = [&] { return log_gamma(p) + (log_gamma(q) - log_gamma(total)); };
  const auto is_pole = [](T x) { return (x <= 0) & (x == floor(x)); };
  return select(is_pole(p) | is_pole(q), infinity, branch((q >= 8) & (total >= 8), large, small));
}

struct Betaln : Rule {
  static constexpr auto name = "betaln";
  static constexpr std::size_t arity = 2;
  static constexpr Singularities singularities = Gamma::singularities;
  template <class T>
  static T value(T a, T b) {
    return log_beta(a, b);
  }
  static Factors partial(const Arrays& x, const Array& /*y*/, std::size_t index) {
    return -digamma_gap(x[index], x[1 - index]);
  }
};

struct Beta : Betaln {
  static constexpr auto name = "beta";
  template <class T>
  static T value(T a, T b) {
    const auto is_odd = [](T x) { return floor(x) != 2 * floor(0.5 * x); };
    const auto is_negative = [&](T x) { return (x < 0) & (x != floor(x)) & is_odd(x); };
    const auto flips = is_negative(a) ^ is_negative(b) ^ is_negative(a + b) ^
                       (poles_cancel(a, b) & is_odd(b)) ^ (poles_cancel(b, a) & is_odd(a));
    const T size = exp(log_beta(a, b));
    return select(flips, -size, size);
  }
  // Where a + b is a pole, the slope is 0 times infinity. Plain multiplication leaves that NaN.
  static Factors partial(const Arrays& x, const Array& y, std::size_t index) {
    return -y * digamma_gap(x[index], x[1 - index]);
  }
};

// 1 / ((n + 1) B(n - k + 1, k + 1)), which for whole arguments is a whole number.
struct Comb : Rule {
  static constexpr auto name = "comb";
  static constexpr std::size_t arity = 2;
  template <class T>
  static T value(T n, T k) {
    const T count = select((k == 0) | (k == n), 1, exp(-log_beta(n - k + 1, k + 1) - log1p(n)));
    return select((n == floor(n)) & (k == floor(k)), rint(count), count);
  }
  static Factors partial(const Arrays& x, const Array& y, std::size_t index) {
    const Array& n = x[0];
    const Array& k = x[1];
    return {index == 0 ? apply<DigammaGap>({n - k + 1, k}) : apply<DigammaGap>({k + 1, n - 2 * k}),
            y};
  }
};

Array choices(const Array& n, const Array& k, bool repetition) {
  if (repetition) {
    const Array is_none = (n <= 0) | (k < 0);
    return where(is_none, widen((n == 0) & (k == 0)), apply<Comb>({n + k - 1, k}));
  }
  return where((k < 0) | (k > n), 0, apply<Comb>({n, k}));
}

Array gamma_sign(const Array& x) {
  const Array is_pole = (x < 0) & (x == floor(x));
  const Array left = 1 - 2 * remainder(floor(x), 2);
  return where(is_pole | isnan(x), not_a_number, where(x < 0, left, copysign(Array(1.0), x)));
}

Array log_multigamma(const Array& a, int d) {
  if (d < 1) {
    throw ValueError("multigammaln: the dimension d must be positive, but is ", d, ".");
  }
  const double bound = 0.5 * (d - 1);
  pullback::detail::require(~any(a <= bound), ErrorKind::value,
                            text("multigammaln: `a` must be above (d - 1) / 2 = ", bound, "."));
  const Array terms = lgamma(expand_dims(a, -1) - 0.5 * widen(arange(Size(d))));
  return sum(terms, Axes{-1}) + 0.5 * d * bound * std::log(pi);
}

}  // namespace
}  // namespace elementwise::wide

namespace wide = elementwise::wide;

Array special::gamma(const Array& x) { return wide::call<wide::Gamma>(x); }
Array special::gammasgn(const Array& x) { return wide::widened("gammasgn", wide::gamma_sign, x); }
Array special::beta(const Array& a, const Array& b) { return wide::call<wide::Beta>(a, b); }
Array special::betaln(const Array& a, const Array& b) { return wide::call<wide::Betaln>(a, b); }

Array special::factorial(const Array& n) {
  const auto f = [](const Array& x) { return where(x < 0, 0, special::gamma(x + 1)); };
  return wide::widened("factorial", f, n);
}

Array special::comb(const Array& n, const Array& k, bool repetition) {
  const auto f = [=](const Array& a, const Array& b) { return wide::choices(a, b, repetition); };
  return wide::widened("comb", f, n, k);
}

Array special::multigammaln(const Array& a, int d) {
  const auto f = [d](const Array& x) { return wide::log_multigamma(x, d); };
  return wide::widened("multigammaln", f, a);
}

}  // namespace pullback
