// The complete elliptic integrals.
#include "pullback/ops/special/wide_rule.h"

namespace pullback {
namespace elementwise::wide {
namespace {

// The integral of (c cos^2 + s sin^2) / sqrt(1 - m sin^2) over a quarter turn. Gauss's
// transformation takes means of positive numbers, so nothing cancels. The lowest m needs 11 steps.
template <class T>
T complete_integral(T m, T c, T s) {
  T a = constant_like(m, 1);
  T b = sqrt(1 - m);
  for (int step = 0; step < 11; ++step) {
    const T inverse = 1 / (a + b);
    c = 0.5 * (c + std::exchange(s, c * (b * inverse) + s * (a * inverse)));
    a = 0.5 * (a + std::exchange(b, sqrt(a * b)));
  }
  return 0.5 * pi * ((c + s) / (a + b));
}

// The n-th derivative of K, or of E if `Second`. Each is pi / 2 times the hypergeometric function
// F(a, 1/2; 1; m), whose equation gives the higher derivatives. Near 0 that cancels, and the
// series serves.
template <bool Second>
class Elliptic : public Rule {
 public:
  static constexpr auto name = Second ? "ellipe" : "ellipk";
  static constexpr int highest_order = 8;
  static constexpr Singularities singularities{.steep_operand = 0, .low = 1};

  explicit Elliptic(Member member) : order_(member.order) {
    double term = 0.5 * pi * rising(a, order_) * rising(0.5, order_) / rising(1, order_);
    for (int k = 0; k < 28 + 2 * order_; ++k) {
      series_.push_back(term);
      term *= (a + order_ + k) * (0.5 + order_ + k) / ((order_ + k + 1) * (k + 1));
    }
  }

  template <class T>
  [[nodiscard]] T value(T m) const {
    const T inside = branch(
        abs(m) < 0.25, [&] { return evaluate_polynomial(series_, m); }, [&] { return far(m); });
    const bool is_e = Second && order_ == 0;
    const double at_one = is_e ? 1 : Second ? -infinity : infinity;
    return select(m == 1, at_one, select(m == -infinity, is_e ? infinity : 0, inside));
  }

  [[nodiscard]] Factors partial(const Arrays& m, const Array& /*y*/, std::size_t /*index*/) const {
    return apply<Elliptic>({m[0]}, {order_ + 1});
  }

 private:
  static constexpr double a = Second ? -0.5 : 0.5;

  template <class T>
  [[nodiscard]] T far(T m) const {
    const T zero = constant_like(m, 0);
    const T one = constant_like(m, 1);
    T f = order_ == 1 ? zero : complete_integral(m, one, Second ? 1 - m : one);
    if (order_ == 0) {
      return f;
    }
    T slope = Second ? -0.5 * complete_integral(m, zero, one)
                     : 0.5 * complete_integral(m, one, zero) / (1 - m);
    for (int n = 0; n + 1 < order_; ++n) {
      const T drag = (n + 1) * (1 - m) - (a + 0.5 + n) * m;
      f = std::exchange(slope, ((a + n) * (0.5 + n) * f - drag * slope) / m / (1 - m));
    }
    return slope;
  }

  int order_;
  Coefficients series_;
};

}  // namespace
}  // namespace elementwise::wide

namespace wide = elementwise::wide;

Array special::ellipk(const Array& m) { return wide::call<wide::Elliptic<false>>(m); }
Array special::ellipe(const Array& m) { return wide::call<wide::Elliptic<true>>(m); }

}  // namespace pullback
