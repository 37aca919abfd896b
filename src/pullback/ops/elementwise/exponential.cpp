// Exponentials, logarithms and roots.
#include "pullback/ops/complex/elementary.h"
#include "pullback/ops/elementwise/math_rule.h"
#include "pullback/ops/elementwise/precision.h"

namespace pullback {
namespace elementwise {
namespace {

using std::numbers::ln2, std::numbers::log10e, std::numbers::log2e;

struct PositiveReciprocal : MathsFunction {
  static constexpr auto name = "positive_reciprocal";
  static constexpr Singularities singularities{.steep_operand = 0};
  template <class T>
  static T value(T x) {
    return select(x < 0, not_a_number, 1 / abs(x));
  }
  static Factors partial(const Array& /*x*/, const Array& y) { return {y, -y}; }
};

struct Exp : MathsFunction {
  static constexpr auto name = "exp";
  static constexpr auto on_complex = complex_math::exp;
  static constexpr Algebra algebra{.curve = Curve::exponential, .sign = ResultSign::positive};
  template <class T>
  static T value(T x) {
    return exp(x);
  }
  static Array partial(const Array& /*x*/, const Array& y) { return y; }
};

struct Exp2 : MathsFunction {
  static constexpr auto name = "exp2";
  static constexpr auto on_complex = complex_math::exp2;
  template <class T>
  static T value(T x) {
    return pow(constant_like(x, 2), x);
  }
  static Array partial(const Array& /*x*/, const Array& y) { return ln2 * y; }
};

// The slope y + 1 would lose its digits for negative x.
struct Expm1 : MathsFunction {
  static constexpr auto name = "expm1";
  static constexpr auto on_complex = complex_math::expm1;
  template <class T>
  static T value(T x) {
    return expm1(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) { return exp(x); }
};

struct Log : MathsFunction {
  static constexpr auto name = "log";
  static constexpr auto on_complex = complex_math::log;
  static constexpr Algebra algebra{.curve = Curve::logarithm, .flat_only_at_infinity = true};
  static constexpr Singularities singularities{.steep_operand = 0};
  template <class T>
  static T value(T x) {
    return log(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) { return positive_reciprocal(x); }
};

struct Log2 : MathsFunction {
  static constexpr auto name = "log2";
  static constexpr auto on_complex = complex_math::log2;
  static constexpr Algebra algebra{.curve = Curve::logarithm};
  static constexpr Singularities singularities{.steep_operand = 0};
  template <class T>
  static T value(T x) {
    return log2(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) {
    return log2e * positive_reciprocal(x);
  }
};

struct Log10 : MathsFunction {
  static constexpr auto name = "log10";
  static constexpr auto on_complex = complex_math::log10;
  static constexpr Algebra algebra{.curve = Curve::logarithm};
  static constexpr Singularities singularities{.steep_operand = 0};
  template <class T>
  static T value(T x) {
    return log10(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) {
    return log10e * positive_reciprocal(x);
  }
};

struct Log1p : MathsFunction {
  static constexpr auto name = "log1p";
  static constexpr auto on_complex = complex_math::log1p;
  static constexpr Algebra algebra{.curve = Curve::logarithm};
  static constexpr Singularities singularities{.steep_operand = 0, .low = -1};
  template <class T>
  static T value(T x) {
    return log1p(x);
  }
  static Array partial(const Array& x, const Array& /*y*/) { return positive_reciprocal(1 + x); }
};

// d sqrt(x) = dx / (2 sqrt(x)). The slope is +inf at either zero and NaN below.
struct Sqrt : MathsFunction {
  static constexpr auto name = "sqrt";
  static constexpr auto on_complex = complex_math::sqrt;
  static constexpr Algebra algebra{
      .curve = Curve::square_root, .sign = ResultSign::kept, .flat_only_at_infinity = true};
  static constexpr Singularities singularities{.steep_operand = 0};
  template <class T>
  static T value(T x) {
    return sqrt(x);
  }
  static Array partial(const Array& /*x*/, const Array& y) { return positive_reciprocal(y + y); }
};

// A step of Newton's method mends the rounding of the exponent 1/3. The slope is +inf at 0.
struct Cbrt : MathsFunction {
  static constexpr auto name = "cbrt";
  static constexpr Singularities singularities{.steep_operand = 0};
  template <class T>
  static T value(T x) {
    const T root = pow(abs(x), constant_like(x, 1.0 / 3));
    const T better = root - (root - abs(x) / (root * root)) / 3;
    return select((x == 0) | (abs(x) == infinity), x, copysign(better, x));
  }
  static Array partial(const Array& /*x*/, const Array& y) {
    return positive_reciprocal(3 * square(y));
  }
};

// a / hypot(a, b), or 0 at the origin.
Array direction(const Array& a, const Array& length) { return where(length == 0, 0, a / length); }

// Its one kink is a point, which a path does not cross by chance, so it counts as smooth.
struct Hypot : MathsFunction {
  static constexpr auto name = "hypot";
  static constexpr Algebra algebra{.curve = Curve::norm};
  static constexpr Singularities singularities{.kinked = true};
  template <class T>
  static T value(T a, T b) {
    return hypot(a, b);
  }
  static Array partial_a(const Array& a, const Array& /*b*/, const Array& y) {
    return direction(a, y);
  }
  static Array partial_b(const Array& /*a*/, const Array& b, const Array& y) {
    return direction(b, y);
  }
};

}  // namespace

Array positive_reciprocal(const Array& x) { return apply_rule<PositiveReciprocal>({x}); }

}  // namespace elementwise

using elementwise::apply_rule;

Array exp(const Array& x) { return apply_rule<elementwise::Exp>({x}); }
Array exp2(const Array& x) { return apply_rule<elementwise::Exp2>({x}); }
Array expm1(const Array& x) { return apply_rule<elementwise::Expm1>({x}); }
Array log(const Array& x) { return apply_rule<elementwise::Log>({x}); }
Array log2(const Array& x) { return apply_rule<elementwise::Log2>({x}); }
Array log10(const Array& x) { return apply_rule<elementwise::Log10>({x}); }
Array log1p(const Array& x) { return apply_rule<elementwise::Log1p>({x}); }
Array sqrt(const Array& x) { return apply_rule<elementwise::Sqrt>({x}); }
Array cbrt(const Array& x) { return apply_rule<elementwise::Cbrt>({x}); }
Array reciprocal(const Array& x) {
  return x.is_complex() ? complex_math::reciprocal(x) : divide(1, x);
}

Array hypot(const Array& a, const Array& b) { return apply_rule<elementwise::Hypot>({a, b}); }

Array float_power(const Array& a, const Array& b) { return pow(detail::in_double(a), b); }

}  // namespace pullback
