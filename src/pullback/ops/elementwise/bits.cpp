// Functions of a number's representation: its sign bit, its neighbours, its class and its shifts.
#include <cfloat>

#include "pullback/ops/complex/elementary.h"
#include "pullback/ops/complex/linear.h"
#include "pullback/ops/elementwise/chain.h"
#include "pullback/ops/elementwise/math_rule.h"
#include "pullback/ops/elementwise/odd.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"

namespace pullback {
namespace elementwise {
namespace {

using std::nextafter;

// The bits of floats of one sign count up with their size.
Scalar nextafter(Scalar a, Scalar b) {
  const DType integer = a.dtype() == DType::float32 ? DType::int32 : DType::int64;
  const Scalar start = bitcast(select(a == 0, copysign(a, b), a), integer);
  const Scalar outward = (a == 0) | ((a < b) == (a > 0));
  const Scalar next = bitcast(select(outward, start + 1, start - 1), a.dtype());
  return select((a < b) | (a > b), next, select(a == b, b, a + b));
}

template <std::integral T>
T shift_left(T x, T count) {
  const auto bits = static_cast<std::uint64_t>(count);
  return bits < 8 * sizeof(T) ? static_cast<T>(static_cast<std::uint64_t>(x) << bits) : 0;
}

template <std::integral T>
T shift_right(T x, T count) {
  return x >> std::min<std::uint64_t>(count, 8 * sizeof(T) - 1);
}

Scalar shift_left(Scalar x, Scalar count) { return x << count; }
Scalar shift_right(Scalar x, Scalar count) { return x >> count; }

struct OnFloats {
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::floats;
};

struct OnIntegers {
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::integers;
};

struct NextAfter : OnFloats {
  static constexpr auto name = "nextafter";
  template <class T>
  static T value(T a, T b) {
    return nextafter(a, b);
  }
  static Array partial_a(const Array& /*a*/, const Array& /*b*/, const Array& /*y*/) { return 1; }
  static Array partial_b(const Array& /*a*/, const Array& /*b*/, const Array& /*y*/) { return {}; }
};

struct SignBit : OnFloats {
  static constexpr auto name = "signbit";
  static constexpr Algebra algebra{.pieces = Pieces::sign_bit};
  static constexpr auto smoothness = Smoothness::jumping;
  template <class T>
  static auto value(T x) {
    return copysign(constant_like(x, 1), x) < 0;
  }
};

struct IsInf : OnFloats {
  static constexpr auto name = "isinf";
  static constexpr auto on_complex = complex_math::isinf;
  static constexpr Algebra algebra{.classifies = true};
  template <class T>
  static auto value(T x) {
    return abs(x) == infinity;
  }
};

struct ShiftLeft : OnIntegers {
  static constexpr auto name = "bitwise_left_shift";
  template <class T>
  static T value(T x, T count) {
    return shift_left(x, count);
  }
};

struct ShiftRight : OnIntegers {
  static constexpr auto name = "bitwise_right_shift";
  template <class T>
  static T value(T x, T count) {
    return shift_right(x, count);
  }
};

// NumPy shifts two bools as its narrowest integers.
template <class Rule>
Array shift(const Array& x, const Array& count) {
  const bool bools = result_type({x, count}) == DType::boolean;
  return apply_rule<Rule>({bools ? astype(x, DType::int32) : x, count});
}

Array truth(const Array& x) { return astype(x, DType::boolean); }

}  // namespace
}  // namespace elementwise

using elementwise::apply_rule;

using elementwise::as_floating;
using elementwise::truth;

Array nextafter(const Array& a, const Array& b) {
  return apply_rule<elementwise::NextAfter>({a, b});
}
Array signbit(const Array& x) { return apply_rule<elementwise::SignBit>({x}); }
Array isinf(const Array& x) { return apply_rule<elementwise::IsInf>({x}); }
Array isposinf(const Array& x) { return x == elementwise::infinity; }
Array isneginf(const Array& x) { return x == -elementwise::infinity; }
Array fabs(const Array& x) { return abs(as_floating(x)); }

Array positive(const Array& x) {
  return promote_operands("positive", {x}, elementwise::Domain::numbers)[0].with_weak(false);
}

Array copysign(const Array& a, const Array& b) {
  const Arrays operands = promote_operands("copysign", {a, b}, elementwise::Domain::floats);
  const Array size = abs(operands[0]);
  const Array& x = operands[1];
  Array result = where(signbit(x), -size, size);
  if (!detail::without_abs(operands[0], x).defined()) {
    return result;
  }
  // Two kinks and a jump meet at 0, where the mean of each would make a slope of 0 out of any.
  const Array at_origin = (x == 0) & (size == 0);
  return detail::jumping_slope(result, at_origin, x);
}

Array nan_to_num(const Array& x, const Array& nan, const Array& posinf, const Array& neginf) {
  if (x.is_complex()) {
    return detail::by_parts(
        x, [&](const Array& part) { return nan_to_num(part, nan, posinf, neginf); });
  }
  if (!is_floating(x.dtype())) {
    return x.with_weak(false);
  }
  const double largest = x.dtype() == DType::float32 ? FLT_MAX : DBL_MAX;
  const auto given = [&x](const Array& value, double otherwise) {
    return astype(value.defined() ? value : otherwise, x.dtype());
  };
  const Array bounded =
      where(isposinf(x), given(posinf, largest), where(isneginf(x), given(neginf, -largest), x));
  return where(isnan(x), given(nan, 0), bounded);
}

Array isclose(const Array& a, const Array& b, const CloseOptions& options) {
  for (const auto& [name, given] : {std::pair("rtol", options.rtol), {"atol", options.atol}}) {
    if (!given.is_traced() && any(isnan(given)).item<bool>()) {
      throw ValueError("isclose: `", name, "` must not be NaN.");
    }
  }
  const Array reference = (b.is_complex() ? b : as_floating(b)).with_weak(b.is_weak());
  const Array tolerance = options.atol + options.rtol * abs(reference).with_weak(b.is_weak());
  const Array close = ((abs(a - reference) <= tolerance) & isfinite(b)) | (a == b);
  return options.equal_nan ? close | (isnan(a) & isnan(b)) : close;
}

Array allclose(const Array& a, const Array& b, const CloseOptions& options) {
  return all(isclose(a, b, options));
}

Array logical_and(const Array& a, const Array& b) { return truth(a) & truth(b); }
Array logical_or(const Array& a, const Array& b) { return truth(a) | truth(b); }
Array logical_xor(const Array& a, const Array& b) { return truth(a) ^ truth(b); }
Array logical_not(const Array& x) { return ~truth(x); }

Array bitwise_left_shift(const Array& x, const Array& count) {
  return elementwise::shift<elementwise::ShiftLeft>(x, count);
}

Array bitwise_right_shift(const Array& x, const Array& count) {
  return elementwise::shift<elementwise::ShiftRight>(x, count);
}

}  // namespace pullback
