// Integrals of the exponential: E1, Ei, exprel and the transformation of Box and Cox.
#include "pullback/ops/special/fits.h"
#include "pullback/ops/special/wide_rule.h"

namespace pullback {
namespace elementwise::wide {
namespace {

namespace fits = pullback::detail::fits;

// The coefficients of (Ei(x) - log(x) - gamma) / x, which are 1 / (k k!) from k = 1.
Coefficients integral_series(int terms) {
  Coefficients series;
  for (int k = 1; k <= terms; ++k) {
    series.push_back(1 / (k * rising(1, k)));
  }
  return series;
}

class Exp1 : public Rule {
 public:
  static constexpr auto name = "exp1";
  static constexpr Singularities singularities{.steep_operand = 0};

  template <class T>
  [[nodiscard]] T value(T x) const {
    const auto near = [&] {
      return x * evaluate_polynomial(series_, -x) - std::numbers::egamma - log(x);
    };
    return branch(x < 1, near, [&] { return fits::exp1_far(6 / (x + 2) - 1) / (x + 1) * exp(-x); });
  }

  static Factors partial(const Arrays& x, const Array& /*y*/, std::size_t /*index*/) {
    return -exp(-x[0]) * positive_reciprocal(x[0]);
  }

 private:
  Coefficients series_ = integral_series(18);
};

// Below 6, Ei(x) = log(x / root) + (x - root) P(x), whose terms have one sign.
class Expi : public Rule {
 public:
  static constexpr auto name = "expi";
  static constexpr Singularities singularities{.steep_operand = 0};

  Expi() {
    for (std::size_t k = quotient_.size() - 1; k-- > 0;) {
      quotient_[k] += root_high * quotient_[k + 1];
    }
  }

  template <class T>
  [[nodiscard]] T value(T x) const {
    const auto near = [&] {
      const T gap = x - root_high - root_low;
      return select(x < 0.2, log(x) - std::log(root_high), log1p(gap / root_high)) +
             gap * evaluate_polynomial(quotient_, x);
    };
    const auto far = [&] {
      const T size = at_most(x, 800);
      const T root = exp(0.5 * size);
      const T scaled = branch(
          x < 16, [&] { return fits::expi_middle(0.2 * (x - 11)); },
          [&] { return fits::expi_far(32 / size - 1); });
      return scaled / size * root * root;
    };
    return branch(
        x < 0, [&] { return -left_.value(-x); }, [&] { return branch(x < 6, near, far); });
  }

  // exp(x) / x, of which exp(x) alone overflows first.
  static Factors partial(const Arrays& x, const Array& /*y*/, std::size_t /*index*/) {
    const Array root = exp(0.5 * x[0]);
    return root / x[0] * root;
  }

 private:
  static constexpr double root_high = 0.3725074107813666;
  static constexpr double root_low = 1.3140183414386028e-17;

  Exp1 left_;
  Coefficients quotient_ = integral_series(37);
};

// The n-th derivative f_n is the integral of t^n exp(x t) from 0 to 1, so x f_n = e^x - n f_(n-1).
// Near 0 that cancels, and the series serves.
class Exprel : public Rule {
 public:
  static constexpr auto name = "exprel";
  static constexpr int highest_order = 10;

  explicit Exprel(Member member) : order_(member.order) {
    for (int k = 0; k < 17 + 2 * order_; ++k) {
      series_.push_back(1 / (rising(1, k) * (order_ + k + 1)));
    }
  }

  template <class T>
  [[nodiscard]] T value(T x) const {
    const auto far = [&] {
      const auto is_large = x > 40;  // Then half of the growth waits until the end.
      const T size = at_most(x, 800);
      const T growth = exp(select(is_large, 0.5 * size, size));
      T f = select(is_large, growth, expm1(at_most(x, 40))) / size;
      for (int n = 1; n <= order_; ++n) {
        f = (growth - n * f) / size;
      }
      return select(is_large, f * growth, f);
    };
    return branch(
        abs(x) < 0.5 + 0.4 * order_, [&] { return evaluate_polynomial(series_, x); }, far);
  }

  [[nodiscard]] Factors partial(const Arrays& x, const Array& /*y*/, std::size_t /*index*/) const {
    return apply<Exprel>({x[0]}, {order_ + 1});
  }

 private:
  int order_;
  Coefficients series_;
};

// With L = log(x), or log(1 + x) if `Shifted`, the n-th derivative in lambda is
// L^(n + 1) f_n(lambda L). Its slope in x is L^n x^(lambda - 1).
template <bool Shifted>
class BoxCox : public Rule {
 public:
  static constexpr auto name = Shifted ? "boxcox1p" : "boxcox";
  static constexpr std::size_t arity = 2;
  static constexpr int highest_order = Exprel::highest_order;
  static constexpr Singularities singularities{.steep_operand = 0, .low = Shifted ? -1 : 0};

  explicit BoxCox(Member member) : order_(member.order), exprel_(member) {}

  template <class T>
  [[nodiscard]] T value(T x, T lambda) const {
    const T logarithm = Shifted ? log1p(x) : log(x);
    const T exponent = select(lambda == 0, 0, lambda * logarithm);
    T result = exprel_.value(exponent) * logarithm;
    T limit = -1 / lambda;
    for (int n = 1; n <= order_; ++n) {
      result = result * logarithm;
      limit = limit * -n / lambda;
    }
    return select(exponent == -infinity, limit, result);
  }

  [[nodiscard]] Factors partial(const Arrays& x, const Array& /*y*/, std::size_t index) const {
    if (index == 1) {
      return apply<BoxCox>({x[0], x[1]}, {order_ + 1});
    }
    const Array base = Shifted ? 1 + x[0] : x[0];
    const Array power = pow(base, x[1] - 1) * nan_where(base < 0);
    return order_ == 0 ? power
                       : chain(power, pow(Shifted ? log1p(x[0]) : log(x[0]), Array(order_)));
  }

 private:
  int order_;
  Exprel exprel_;
};

}  // namespace
}  // namespace elementwise::wide

namespace wide = elementwise::wide;

Array special::exp1(const Array& x) { return wide::call<wide::Exp1>(x); }
Array special::expi(const Array& x) { return wide::call<wide::Expi>(x); }
Array special::exprel(const Array& x) { return wide::call<wide::Exprel>(x); }

Array special::boxcox(const Array& x, const Array& lambda) {
  return wide::call<wide::BoxCox<false>>(x, lambda);
}

Array special::boxcox1p(const Array& x, const Array& lambda) {
  return wide::call<wide::BoxCox<true>>(x, lambda);
}

}  // namespace pullback
