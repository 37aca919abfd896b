// The logarithm of the gamma function, and its derivatives. All are computed in float64.
#include <vector>

#include "pullback/ops/elementwise/derivative_family.h"
#include "pullback/ops/elementwise/gamma_values.h"
#include "pullback/ops/elementwise/special.h"
#include "pullback/ops/elementwise/special_fits.h"

namespace pullback {
namespace elementwise {
namespace {

namespace fits = pullback::detail::fits;
using values::log_gamma;

// For x >= 0. Below 8, digamma(x + 1) = digamma(x) + 1 / x leads to between 1 and 2.
template <class T>
T digamma_right(T x) {
  constexpr double root_high = 1.4616321449683622;
  constexpr double root_low = 9.549995429965697e-17;
  const T fraction = x - floor(x);
  // The sum of the 1 / x, over a common denominator.
  T above = select(x < 1, -1, constant_like(x, 0));
  T below = select(x < 1, x, 1);
  for (int k = 1; k < 7; ++k) {
    above = select(x >= k + 1, fma(above, fraction + k, below), above);
    below = select(x >= k + 1, below * (fraction + k), below);
  }
  const T from_root = fraction - (root_high - 1) - root_low;
  const T near = fma(from_root, fits::digamma_near_root(fraction - 0.5), above / below);
  const T inverse = 1 / x;
  const T far = log(x) - inverse * fma(inverse, fits::digamma_tail(inverse * inverse), 0.5);
  return select(x < 8, near, far);
}

template <class T>
T cot_pi(T x) {
  return cos_pi(x) / sin_pi(x);
}

// digamma(x) = digamma(1 - x) - pi cot(pi x). At a pole the two sides differ in sign, so it is NaN,
// except at 0, whose own sign tells the side.
template <class T>
T digamma_of(T x) {
  const T right = digamma_right(select(x < 0, 1 - x, x));
  return select(x < 0, select(x == floor(x), not_a_number, right - pi * cot_pi(x)), right);
}

template <class T>
T integer_power(T x, int n) {
  if (n == 1) {
    return x;
  }
  return n % 2 == 0 ? integer_power(x * x, n / 2) : x * integer_power(x, n - 1);
}

// For x > 0, polygamma(n, x) = (-1)^(n + 1) n! times the sum of (x + k)^-(n + 1) over k >= 0.
// Below 0 it follows from n derivatives of the reflection of digamma.
class Polygamma {
 public:
  static constexpr auto name = "polygamma";
  static constexpr int highest_order = 100;  // Not far beyond, the coefficients overflow.

  explicit Polygamma(int order)
      : order_(order),
        factorial_(std::tgamma(order + 1)),
        scale_(std::exp2(std::rint(std::log2(factorial_) / (order + 1)))) {
    // B(2k) / (2k)!, of the Euler-Maclaurin formula.
    constexpr std::array bernoulli{1.0 / 12,
                                   -1.0 / 720,
                                   1.0 / 30240,
                                   -1.0 / 1209600,
                                   1.0 / 47900160,
                                   -691.0 / 1307674368000,
                                   1.0 / 74724249600,
                                   -3617.0 / 10670622842880000.0,
                                   43867.0 / 5109094217170944000.0};
    double rising = order + 1;
    for (int k = 0; k < std::ssize(bernoulli); ++k) {
      remainder_.push_back(bernoulli[k] * rising);
      rising *= (order + 2 * k + 2) * (order + 2 * k + 3);
    }
    for (int n = 0; n < order; ++n) {
      differentiate_cotangent();
    }
  }

  template <class T>
  [[nodiscard]] T value(T x) const {
    const bool odd = order_ % 2 == 1;
    const T size = size_right(select(x < 0, 1 - x, x));
    const T poles = pullback::detail::evaluate_polynomial(cotangent_, cot_pi(x));
    const T at_pole = constant_like(x, odd ? infinity : not_a_number);
    return select(x < 0, select(x == floor(x), at_pole, -size - poles), odd ? size : -size);
  }

 private:
  // With c = cot(pi x), dc / dx = -pi (1 + c^2).
  void differentiate_cotangent() {
    std::vector<double> next(cotangent_.size() + 1);
    for (std::size_t k = 1; k < cotangent_.size(); ++k) {
      next[k - 1] -= pi * k * cotangent_[k];
      next[k + 1] -= pi * k * cotangent_[k];
    }
    cotangent_ = std::move(next);
  }

  // |polygamma(n, x)| for x >= 0: ten terms, and the rest by the Euler-Maclaurin formula.
  template <class T>
  [[nodiscard]] T size_right(T x) const {
    constexpr int terms = 10;
    const T inverse = 1 / (x + terms);
    const T series = pullback::detail::evaluate_polynomial(remainder_, inverse * inverse);
    T sum = integer_power(scale_ * inverse, order_) * scale_ *
            fma(inverse, fma(inverse, series, 0.5), 1.0 / order_);
    for (int k = terms - 1; k >= 0; --k) {
      sum = sum + integer_power(scale_ / (k == 0 ? x : x + k), order_ + 1);
    }
    return sum * (factorial_ / std::pow(scale_, order_ + 1));
  }

  int order_;
  double factorial_;
  double scale_;  // A power of two that carries most of n! into each term, against underflow.
  std::vector<double> remainder_;
  std::vector<double> cotangent_{0, pi};  // The derivative of pi cot(pi x), in powers of cot(pi x).
};

struct Digamma : MathsFunction {
  static constexpr auto name = "digamma";
  static constexpr Singularities singularities{.steep_operand = 0, .low = -infinity, .high = 0};
  template <class T>
  static T value(T x) {
    return in_float64(x, [](auto wide) { return digamma_of(wide); });
  }
  static Array partial(const Array& x, const Array& /*y*/) { return polygamma(1, x); }
};

struct Lgamma : MathsFunction {
  static constexpr auto name = "lgamma";
  static constexpr Singularities singularities{.steep_operand = 0, .low = -infinity, .high = 0};
  template <class T>
  static T value(T x) {
    return in_float64(x, [](auto wide) { return log_gamma(wide); });
  }
  static Array partial(const Array& x, const Array& /*y*/) { return digamma(x); }
};

}  // namespace
}  // namespace elementwise

using elementwise::apply_rule;

Array lgamma(const Array& x) { return apply_rule<elementwise::Lgamma>({x}); }
Array digamma(const Array& x) { return apply_rule<elementwise::Digamma>({x}); }

Array polygamma(int order, const Array& x) {
  return order == 0 ? digamma(x)
                    : elementwise::DerivativeOp<elementwise::Polygamma>::apply(order, x);
}

}  // namespace pullback
