// The portable functions, as operations.
#include "pullback/random/portable.h"

#include "pullback/ops/elementwise/math_rule.h"
#include "pullback/random/kernels.h"

namespace pullback {
namespace elementwise::draws {
namespace {

struct CentredQuantile : MathsFunction {
  static constexpr auto name = "centred_quantile";
  static constexpr bool flat = true;  // Its operand is made from integers.
  static double value(double offset) { return centred_quantile(offset); }
  static Scalar value(Scalar offset) { return centred_quantile(offset); }
};

// Of a finite number that is not negative.
struct PortableLog : MathsFunction {
  static constexpr auto name = "portable_log";
  static double value(double x) { return of(x); }
  static Scalar value(Scalar x) { return of(x); }
  static Array partial(const Array& x, const Array& /*y*/) { return 1 / x; }

  template <class T>
  static T of(T x) {
    const auto is_subnormal = x < std::numeric_limits<double>::min();
    const T y = portable_log<T>(select(is_subnormal, x * 0x1p54, x));
    return select(is_subnormal, select(x == 0, -infinity, y - 54 * std::numbers::ln2), y);
  }
};

struct PortableExp : MathsFunction {
  static constexpr auto name = "portable_exp";
  static double value(double x) { return portable_exp(x); }
  static Scalar value(Scalar x) { return portable_exp(x); }
  static Array partial(const Array& /*x*/, const Array& y) { return y; }
};

}  // namespace
}  // namespace elementwise::draws

using elementwise::apply_rule;

Array random::detail::normal_from_bits(const Array& bits) {
  // With its sign bit flipped, k - 2^51 is the arithmetic shift of the bits.
  const Array centred = bitwise_right_shift(bits ^ Array(INT64_MIN), 12);
  const Array offset = (astype(centred, DType::float64) + 0.5) * 0x1p-52;
  return apply_rule<elementwise::draws::CentredQuantile>({offset});
}

Array random::detail::portable_log(const Array& x) {
  return apply_rule<elementwise::draws::PortableLog>({x});
}

Array random::detail::portable_exp(const Array& x) {
  return apply_rule<elementwise::draws::PortableExp>({x});
}

}  // namespace pullback
