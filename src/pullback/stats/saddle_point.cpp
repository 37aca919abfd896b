#include "pullback/stats/saddle_point.h"

#include "pullback/ops/special/wide_rule.h"
#include "pullback/stats/family.h"
#include "pullback/transforms/derivatives.h"

namespace pullback {
namespace elementwise::wide {
namespace {

using stats::detail::large_shape;

// The members of a kernel: itself, the same where the exponents are known to be small, and its
// slope in the point.
constexpr Member any_kernel{.kind = 0};
constexpr Member plain_kernel{.kind = 1};
constexpr Member kernel_slope{.kind = 2};

// k log(m / k) + k - m, given that logarithm and the gap k - m. With v = (k - m) / (k + m) the
// logarithm is -2 atanh(v), whose first term cancels most of the gap.
template <class T>
T below_peak(T k, T m, T gap, T logarithm) {
  static constexpr std::array series{2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,
                                     2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17};
  const T v = 0.5 * gap / fma(m, 0.5, 0.5 * k);
  const T near = -v * fma(k * (v * v), evaluate_polynomial(series, v * v), gap);
  return select(abs(v) < 0.1, near, fma(k, logarithm, gap));
}

// k times the logarithm of x. That is 0 where k is, unless x is NaN.
template <class T>
T log_power(T k, T x, T logarithm) {
  return select((k == 0) & (x >= 0), 0, k * logarithm);
}

// k log(z) - z, less its greatest value if k is large.
class GammaKernel : public Rule {
 public:
  static constexpr auto name = "gamma_kernel";
  static constexpr std::size_t arity = 2;
  static constexpr int kinds = 3;
  static constexpr Singularities singularities{.steep_operand = 1};
  static constexpr Algebra algebra{.curve = Curve::logarithm};

  explicit GammaKernel(Member member) : kind_(member.kind) {}

  template <class T>
  [[nodiscard]] T value(T k, T z) const {
    if (kind_ == kernel_slope.kind) {
      return select((z == infinity) | ((k == 0) & (z == 0)), -1, (k - z) / abs(z));
    }
    const auto is_large = k >= large_shape;
    const T logarithm = log(kind_ == plain_kernel.kind ? z : z / select(is_large, k, 1));
    T result = log_power(k, z, logarithm) - z;
    if (kind_ == any_kernel.kind) {
      result = select(is_large, below_peak(k, z, k - z, logarithm), result);
    }
    return select(z == infinity, -infinity, result);
  }

  [[nodiscard]] Factors partial(const Arrays& x, const Array& /*y*/, std::size_t index) const {
    const Array& k = x[0];
    const Array& z = x[1];
    if (kind_ == kernel_slope.kind) {
      const Array inverse = positive_reciprocal(z);
      if (index == 0) {
        return inverse;
      }
      return {chain(k, inverse), where((k == 0) & (z == 0), 0, -inverse)};
    }
    if (index == 1) {
      return apply<GammaKernel>({k, z}, kernel_slope);
    }
    return log(kind_ == plain_kernel.kind ? z : z / where(k >= large_shape, k, 1));
  }

 private:
  int kind_;
};

// j log(p) + k log(1 - p), less its greatest value if both j and k are large. `BetaConstant` adds
// that back, so neither differentiates it.
class BetaKernel : public Rule {
 public:
  static constexpr auto name = "beta_kernel";
  static constexpr std::size_t arity = 3;
  static constexpr int kinds = 3;
  static constexpr Singularities singularities{.steep_operand = 2, .low = 0, .high = 1};
  static constexpr Algebra algebra{.curve = Curve::logarithm};

  explicit BetaKernel(Member member) : kind_(member.kind) {}

  template <class T>
  [[nodiscard]] T value(T j, T k, T p) const {
    const T q = 1 - p;
    const T q_low = (1 - q) - p;  // What the rounding of q lost.
    const T product = k * p;
    const T gap = fma(j, q, -product) + fma(j, q_low, -fma(k, p, -product));  // j - (j + k) p.
    if (kind_ == kernel_slope.kind) {
      const T above = select(j == 0, -k, select(k == 0, j, gap));
      return above / abs(select(j == 0, select(k == 0, 1 + 0 * p, q), select(k == 0, p, p * q)));
    }
    const auto is_large = (j >= large_shape) & (k >= large_shape);
    const T n = j + k;
    const bool is_plain = kind_ == plain_kernel.kind;
    const T log_p = log(is_plain ? p : p * select(is_large, n / j, 1));
    const T log_q = fma(q_low, 1 + p, log(is_plain ? q : q * select(is_large, n / k, 1)));
    const T plain = log_power(j, p, log_p) + log_power(k, q, log_q);
    if (is_plain) {
      return plain;
    }
    return select(is_large, below_peak(j, n * p, gap, log_p) + below_peak(k, n * q, -gap, log_q),
                  plain);
  }

  [[nodiscard]] Factors partial(const Arrays& x, const Array& /*y*/, std::size_t index) const {
    const Array& j = x[0];
    const Array& k = x[1];
    const Array& p = x[2];
    if (kind_ == kernel_slope.kind) {
      const auto of_p = [&] { return positive_reciprocal(p); };
      const auto of_q = [&] { return positive_reciprocal(1 - p); };
      if (index < 2) {
        return index == 0 ? of_p() : -of_q();
      }
      return -(chain(j, square(of_p())) + chain(k, square(of_q())));
    }
    if (index == 2) {
      return apply<BetaKernel>({j, k, p}, kernel_slope);
    }
    return index == 0 ? log(p) : log1p(-p);
  }

 private:
  int kind_;
};

// Passes on its last operand, which differs from -log B(a, b) by what is held constant.
struct BetaConstant : Rule {
  static constexpr auto name = "beta_constant";
  static constexpr std::size_t arity = 3;
  template <class T>
  static T value(T /*a*/, T /*b*/, T constant) {
    return constant;
  }
  // digamma(a + b) - digamma(a).
  static Factors partial(const Arrays& x, const Array& /*y*/, std::size_t index) {
    using stats::detail::digamma_rest;
    if (index == 2) {
      return {};
    }
    const Array& own = x[index];
    const Array total = x[0] + x[1];
    const auto by_stirling = [&] {
      return log1p(x[1 - index] / own) + (digamma_rest(total) - digamma_rest(own));
    };
    return stats::detail::choose(own >= large_shape, by_stirling,
                                 [&] { return digamma(total) - digamma(own); });
  }
};

Member kernel_for(const Array& is_large) {
  return stats::detail::is_known(is_large, false) ? plain_kernel : any_kernel;
}

}  // namespace
}  // namespace elementwise::wide

namespace stats::detail {
namespace {

namespace wide = elementwise::wide;

Array are_large(const Array& j, const Array& k) {
  const Array first = j >= large_shape;
  const Array second = k >= large_shape;
  return is_known(first, false) || is_known(second, false) ? Array(false) : first & second;
}

// The logarithm of the binomial probability at its best p, for large j and k.
Array log_binomial_peak(const Array& j, const Array& k) {
  return (0.5 * log(1 / j + 1 / k) + stirling_rest(j + k)) - (stirling_rest(j) + log_root_two_pi) -
         stirling_rest(k);
}

// With u the logit of the rarer outcome and m its count, the plain kernel is
// m u - (j + k) softplus(u). Its peak is at u <= 0, and only near there do large terms cancel.
Array logit_kernel(const Array& j, const Array& k, const Array& logit, const Array& is_large) {
  const Array swaps = j > k;
  const Array u = where(swaps, -1.0, 1.0) * logit;
  const Array rare = where(swaps, k, j);
  const Array total = j + k;
  const Array plain =
      where(u == infinity, chain(total, -infinity), chain(rare, u) - total * softplus(u));
  const auto from_peak = [&] {
    const Array near = wide::apply<wide::BetaKernel>({rare, where(swaps, j, k), sigmoid(u)});
    return where((u < 2) & (u > -100), near,
                 plain + stop_gradient(j * log1p(k / j) + k * log1p(j / k)));
  };
  return choose(is_large, from_peak, [&] { return Array(plain); });
}

Array beta_kernel(const Array& j, const Array& k, const Chance& p, const Array& is_large) {
  return p.is_logit ? logit_kernel(j, k, p.value, is_large)
                    : wide::apply<wide::BetaKernel>({j, k, p.value}, wide::kernel_for(is_large));
}

Array log_beta_value(const Array& a, const Array& b) {
  const Array total = a + b;
  const Array of_a = lgamma(a);
  const Array of_b = lgamma(b);
  const auto by_stirling = [&] {
    const Array rises = a < b;
    const Array low = where(rises, a, b);
    const Array high = where(rises, b, a);
    const Array rest = where(rises, stirling_rest(b), stirling_rest(a)) - stirling_rest(total);
    return where(rises, of_a, of_b) - low * log(total) +
           ((low - (high - 0.5) * log1p(low / high)) + rest);
  };
  return choose((a >= large_shape) | (b >= large_shape), by_stirling,
                [&] { return of_a + of_b - lgamma(total); });
}

// `value` of a and b, with the derivatives of -log B(a, b).
Array beta_constant(const Array& a, const Array& b,
                    FunctionRef<Array(const Array&, const Array&)> value) {
  const Array constant = value(stop_gradient(a), stop_gradient(b));
  return a.is_traced() || b.is_traced() ? wide::apply<wide::BetaConstant>({a, b, constant})
                                        : constant;
}

}  // namespace

Array log_gamma_density(const Array& a, const Array& z) {
  const Array k = a - 1;
  const Array is_large = k >= large_shape;
  const auto peak = [&] { return 0.5 * log(k) + (stirling_rest(k) + log_root_two_pi); };
  return wide::apply<wide::GammaKernel>({k, z}, wide::kernel_for(is_large)) -
         choose(is_large, peak, [&] { return lgamma(a); });
}

Array log_beta(const Array& a, const Array& b) {
  return -beta_constant(a, b, [](const Array& p, const Array& q) { return -log_beta_value(p, q); });
}

Array log_beta_density(const Array& a, const Array& b, const Array& p) {
  const Array is_large = are_large(a - 1, b - 1);
  const auto constant = [&](const Array& first, const Array& second) {
    const auto peak = [&] {
      return log_binomial_peak(first - 1, second - 1) + log(first + second - 1);
    };
    return choose(is_large, peak, [&] { return -log_beta_value(first, second); });
  };
  return beta_kernel(a - 1, b - 1, {p}, is_large) + beta_constant(a, b, constant);
}

// Where the coefficient is 1, it must not add rounding errors to a logarithm near 0.
Array log_binomial(const Array& j, const Array& k, const Chance& p) {
  const Array is_large = are_large(j, k);
  const auto plain = [&] {
    return where((j == 0) | (k == 0), 0, -log1p(j + k) - log_beta_value(j + 1, k + 1));
  };
  return beta_kernel(j, k, p, is_large) +
         choose(is_large, [&] { return log_binomial_peak(j, k); }, plain);
}

// The coefficient is 1 / (k B(j, k)).
Array log_negative_binomial(const Array& j, const Array& k, const Chance& p) {
  const Array is_large = are_large(j, k);
  const auto constant = [&](const Array& n, const Array& count) {
    const auto peak = [&] { return log_binomial_peak(n, count) - log1p(count / n); };
    const auto plain = [&] {
      return where(count == 0, 0, -log(n + count) - log_beta_value(n, count + 1));
    };
    return choose(is_large, peak, plain);
  };
  return beta_kernel(j, k, p, is_large) + beta_constant(j, k, constant);
}

}  // namespace stats::detail
}  // namespace pullback
