// Rounding, clipping and the other functions with steps or corners.
#include "pullback/graph/parts.h"
#include "pullback/ops/complex/linear.h"
#include "pullback/ops/elementwise/math_rule.h"

namespace pullback {
namespace elementwise {
namespace {

struct Step : MathsFunction {
  static constexpr auto smoothness = Smoothness::jumping;
  static constexpr bool flat = true;
};

struct Ceil : Step {
  static constexpr auto name = "ceil";
  static constexpr Algebra algebra{.pieces = Pieces::whole_number, .rounding = Rounding::up};
  template <class T>
  static T value(T x) {
    return ceil(x);
  }
};

struct Trunc : Step {
  static constexpr auto name = "trunc";
  static constexpr Algebra algebra{.pieces = Pieces::whole_number,
                                   .rounding = Rounding::toward_zero};
  template <class T>
  static T value(T x) {
    return trunc(x);
  }
};

struct Rint : Step {
  static constexpr auto name = "rint";
  static Array on_complex(const Array& z) {
    return Array::of_parts(rint(z.part(0)), rint(z.part(1)));
  }
  static constexpr Algebra algebra{.pieces = Pieces::whole_number, .rounding = Rounding::nearest};
  template <class T>
  static T value(T x) {
    return rint(x);
  }
};

// a = q b + fmod(a, b) for an integer q. An integer divisor of 0 gives 0, as in NumPy.
struct Fmod : MathsFunction {
  static constexpr auto name = "fmod";
  static constexpr Algebra algebra{.pieces = Pieces::remainder, .rounding = Rounding::toward_zero};
  static constexpr auto smoothness = Smoothness::jumping;
  static constexpr auto domain = Domain::numbers;
  template <class T>
  static T value(T a, T b) {
    return fmod(a, b);
  }
  static Array partial_a(const Array& /*a*/, const Array& /*b*/, const Array& /*y*/) { return 1; }
  static Array partial_b(const Array& a, const Array& b, const Array& y) {
    return rint((y - a) / b);
  }
};

}  // namespace
}  // namespace elementwise

using elementwise::apply_rule;

Array rint(const Array& x) { return apply_rule<elementwise::Rint>({x}); }
Array fmod(const Array& a, const Array& b) { return apply_rule<elementwise::Fmod>({a, b}); }

Array ceil(const Array& x) {
  return is_inexact(x.dtype()) ? apply_rule<elementwise::Ceil>({x}) : x.with_weak(false);
}

Array trunc(const Array& x) {
  return is_inexact(x.dtype()) ? apply_rule<elementwise::Trunc>({x}) : x.with_weak(false);
}

Array round(const Array& x, int decimals) {
  if (x.is_complex()) {
    return detail::by_parts(x, [decimals](const Array& part) { return round(part, decimals); });
  }
  if (!is_floating(x.dtype()) && decimals >= 0) {
    return x.with_weak(false);
  }
  if (decimals == 0) {
    return rint(x);
  }
  const double scale = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  if (decimals < 0) {
    // Zero times a scale that has overflowed is still zero.
    const Array count = rint(divide(x, scale));
    return astype(where(count == 0, count, count * scale), x.dtype());
  }
  // A number too large to scale has no such decimals to lose.
  const Array scaled = multiply(x, scale);
  return where(isfinite(scaled), rint(scaled) / scale, x);
}

Array clip(const Array& x, const Array& min, const Array& max) {
  const Array raised = min.defined() ? maximum(x, min) : x;
  return max.defined() ? minimum(raised, max) : raised.with_weak(false);
}

Array fmax(const Array& a, const Array& b) {
  return maximum(where(isnan(a), b, a), where(isnan(b), a, b));
}

Array fmin(const Array& a, const Array& b) {
  return minimum(where(isnan(a), b, a), where(isnan(b), a, b));
}

Array heaviside(const Array& x, const Array& at_zero) {
  const Arrays operands = promote_operands("heaviside", {x, at_zero}, elementwise::Domain::floats);
  detail::require_real("heaviside", operands[0]);
  const Array side = sign(operands[0]);
  return where(side == 0, operands[1], 0.5 * (side + 1));
}

}  // namespace pullback
