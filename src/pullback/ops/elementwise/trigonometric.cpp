// The circular functions and their inverses.
#include <vector>

#include "pullback/ir/polynomial.h"
#include "pullback/ops/complex/elementary.h"
#include "pullback/ops/elementwise/derivative_family.h"

namespace pullback {
namespace elementwise {
namespace {

struct OneMinusSquare : MathsFunction {
  static constexpr auto name = "one_minus_square";
  template <class T>
  static T value(T x) {
    return (1 - x) * (1 + x);
  }
  static Array partial(const Array& x, const Array& /*y*/) { return -2 * x; }
};

struct Sin : MathsFunction {
  static constexpr auto name = "sin";
  static constexpr auto on_complex = complex_math::sin;
  static constexpr Algebra algebra{.curve = Curve::wave};
  template <class T>
  static T value(T x) {
    return sin(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) { return cos(x); }
};

struct Cos : MathsFunction {
  static constexpr auto name = "cos";
  static constexpr auto on_complex = complex_math::cos;
  static constexpr Algebra algebra{.curve = Curve::wave, .nonzero_at_zero = true};
  template <class T>
  static T value(T x) {
    return cos(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) { return -sin(x); }
};

struct Tan : MathsFunction {
  static constexpr auto name = "tan";
  static constexpr auto on_complex = complex_math::tan;
  template <class T>
  static T value(T x) {
    return tan(x);
  }
  static Array partial(const Array& /*x*/, const Array& y) { return 1 + square(y); }
};

struct Asin : MathsFunction {
  static constexpr auto name = "asin";
  static constexpr auto on_complex = complex_math::asin;
  static constexpr Singularities singularities{.steep_operand = 0, .low = -1, .high = 1};
  template <class T>
  static T value(T x) {
    return asin(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) { return 1 / sqrt(one_minus_square(x)); }
};

struct Acos : MathsFunction {
  static constexpr auto name = "acos";
  static constexpr auto on_complex = complex_math::acos;
  static constexpr Singularities singularities{.steep_operand = 0, .low = -1, .high = 1};
  template <class T>
  static T value(T x) {
    return acos(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) {
    return -1 / sqrt(one_minus_square(x));
  }
};

struct Atan : MathsFunction {
  static constexpr auto name = "atan";
  static constexpr auto on_complex = complex_math::atan;
  template <class T>
  static T value(T x) {
    return atan(x);
  }
  // Where x^2 overflows, the slope is 1 / x twice.
  static Factors partial(const Array& x, const Array& /*y*/) {
    const Array squared = square(x);
    const Array far = 1 / where(isfinite(squared), 1, x);
    return {where(isfinite(squared), 1 / (1 + squared), far), far};
  }
};

// a / (a^2 + b^2), with no square to overflow.
Factors over_squared_length(const Array& a, const Array& b) {
  const Array length = hypot(a, b);
  return {a / length, 1 / length};
}

// The derivative is NaN at the origin. Across the cut, where the value turns by 2 pi, it is smooth.
struct Atan2 : MathsFunction {
  static constexpr auto name = "atan2";
  static constexpr Algebra algebra{.pieces = Pieces::angle};
  template <class T>
  static T value(T a, T b) {
    return atan2(a, b);
  }
  static Factors partial_a(const Array& a, const Array& b, const Array& /*y*/) {
    return over_squared_length(b, a);
  }
  static Factors partial_b(const Array& a, const Array& b, const Array& /*y*/) {
    return over_squared_length(-a, b);
  }
  static Array pinned(const Array& a, const Array& b, std::size_t index, bool /*other_moves*/) {
    return index == 0 ? zero_factor(a, b, true) : zero_factor(b, a, true);
  }
};

// With z = pi x and f(z) = sin(z) / z, differentiating z f = sin(z) n times gives
// z f_n = sin_n(z) - n f_(n-1). That cancels near 0, where the Taylor series serves.
class Sinc {
 public:
  static constexpr auto name = "sinc";
  static constexpr int highest_order = 12;  // The recurrence has lost 6 digits by then.

  // f_n(z) is the sum of (-1)^((n + k) / 2) z^k / (k! (n + k + 1)) over k with n + k even.
  explicit Sinc(int order) : order_(order) {
    double factor = (order + 1) / 2 % 2 == 0 ? 1 : -1;
    for (int k = order % 2; k < 26; k += 2) {
      series_.push_back(factor / (order + k + 1));
      factor /= -(k + 1) * (k + 2);
    }
  }

  template <class T>
  [[nodiscard]] T value(T x) const {
    const T z = pi * x;
    T far = sin_pi(x) / pi / x;
    for (int n = 1; n <= order_; ++n) {
      const T wave = n % 2 == 0 ? sin_pi(x) : cos_pi(x);
      far = ((n % 4 < 2 ? wave : -wave) - n * far) / z;
    }
    const T even = pullback::detail::evaluate_polynomial(series_, z * z);
    return std::pow(pi, order_) * select(abs(z) < 2, order_ % 2 == 0 ? even : z * even, far);
  }

 private:
  int order_;
  std::vector<double> series_;
};

}  // namespace

Array one_minus_square(const Array& x) { return apply_rule<OneMinusSquare>({x}); }

}  // namespace elementwise

using elementwise::apply_rule;

Array sin(const Array& x) { return apply_rule<elementwise::Sin>({x}); }
Array cos(const Array& x) { return apply_rule<elementwise::Cos>({x}); }
Array tan(const Array& x) { return apply_rule<elementwise::Tan>({x}); }
Array asin(const Array& x) { return apply_rule<elementwise::Asin>({x}); }
Array acos(const Array& x) { return apply_rule<elementwise::Acos>({x}); }
Array atan(const Array& x) { return apply_rule<elementwise::Atan>({x}); }
Array atan2(const Array& y, const Array& x) { return apply_rule<elementwise::Atan2>({y, x}); }
Array sinc(const Array& x) {
  return x.is_complex() ? complex_math::sinc(x)
                        : elementwise::DerivativeOp<elementwise::Sinc>::apply(0, x);
}
Array deg2rad(const Array& x) { return multiply(x, std::numbers::pi / 180); }
Array rad2deg(const Array& x) { return multiply(x, 180 / std::numbers::pi); }

}  // namespace pullback
