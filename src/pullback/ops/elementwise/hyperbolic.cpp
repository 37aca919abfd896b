// The hyperbolic functions and their inverses.
#include "pullback/ops/elementwise/hyperbolic.h"

#include "pullback/ops/complex/elementary.h"
#include "pullback/ops/elementwise/math_rule.h"

namespace pullback {
namespace elementwise {
namespace {

struct Sinh : MathsFunction {
  static constexpr auto name = "sinh";
  static constexpr auto on_complex = complex_math::sinh;
  template <class T>
  static T value(T x) {
    return sinh(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) { return cosh(x); }
};

struct Cosh : MathsFunction {
  static constexpr auto name = "cosh";
  static constexpr auto on_complex = complex_math::cosh;
  static constexpr Algebra algebra{.nonzero_at_zero = true};
  template <class T>
  static T value(T x) {
    return cosh(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) { return sinh(x); }
};

struct SechSquared : MathsFunction {
  static constexpr auto name = "sech_squared";
  template <class T>
  static T value(T x) {
    const T decay = exp(-2 * abs(x));  // Compiled, `tanh` begins with the same steps.
    return 4 * decay / ((1 + decay) * (1 + decay));
  }
  static Array partial(const Array& x, const Array& y) { return -2 * tanh(x) * y; }
};

// The slope 1 - y^2 would have no right digit beyond |x| = 9 in float32, or 19 in float64.
struct Tanh : MathsFunction {
  static constexpr auto name = "tanh";
  static constexpr auto on_complex = complex_math::tanh;
  template <class T>
  static T value(T x) {
    return tanh(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) { return sech_squared(x); }
};

struct Asinh : MathsFunction {
  static constexpr auto name = "asinh";
  static constexpr auto on_complex = complex_math::asinh;
  template <class T>
  static T value(T x) {
    return asinh(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) { return 1 / hypot(x, 1); }
};

struct Acosh : MathsFunction {
  static constexpr auto name = "acosh";
  static constexpr auto on_complex = complex_math::acosh;
  static constexpr Singularities singularities{.steep_operand = 0, .low = 1};
  template <class T>
  static T value(T x) {
    return acosh(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) {
    return 1 / (sqrt(x - 1) * sqrt(x + 1));
  }
};

struct Atanh : MathsFunction {
  static constexpr auto name = "atanh";
  static constexpr auto on_complex = complex_math::atanh;
  static constexpr Singularities singularities{.steep_operand = 0, .low = -1, .high = 1};
  template <class T>
  static T value(T x) {
    return atanh(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) {
    return positive_reciprocal(one_minus_square(x));
  }
};

}  // namespace

Array sech_squared(const Array& x) { return apply_rule<SechSquared>({x}); }

}  // namespace elementwise

using elementwise::apply_rule;

Array sinh(const Array& x) { return apply_rule<elementwise::Sinh>({x}); }
Array cosh(const Array& x) { return apply_rule<elementwise::Cosh>({x}); }
Array tanh(const Array& x) { return apply_rule<elementwise::Tanh>({x}); }
Array asinh(const Array& x) { return apply_rule<elementwise::Asinh>({x}); }
Array acosh(const Array& x) { return apply_rule<elementwise::Acosh>({x}); }
Array atanh(const Array& x) { return apply_rule<elementwise::Atanh>({x}); }

}  // namespace pullback
