// `ndtri` and `log` differ in their last bits between plain and compiled code. The quantile here
// uses only operations that IEEE 754 rounds exactly, in one fixed order.
#include <bit>
#include <cstdint>
#include <numbers>
#include <span>

#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/elementwise/special_fits.h"
#include "pullback/ops/elementwise_rule.h"
#include "pullback/random/kernels.h"

namespace pullback {
namespace elementwise {
namespace {

namespace fits = pullback::detail::fits;

std::int64_t to_bits(double x) { return std::bit_cast<std::int64_t>(x); }
double from_bits(std::int64_t bits) { return std::bit_cast<double>(bits); }
Scalar to_bits(Scalar x) { return bitcast(x, DType::int64); }
Scalar from_bits(Scalar bits) { return bitcast(bits, DType::float64); }

double to_float(std::int64_t x) { return static_cast<double>(x); }
// Through int32, since AVX2 cannot convert vectors of int64.
Scalar to_float(Scalar x) { return convert(convert(x, DType::int32), DType::float64); }

// The even and the odd terms are two chains of Horner's scheme, which the CPU overlaps.
template <class T>
T series(std::span<const double> coefficients, T x) {
  const T square = x * x;
  T sums[] = {constant_like(x, 0), constant_like(x, 0)};
  for (std::size_t i = coefficients.size(); i-- > 0;) {
    sums[i % 2] = sums[i % 2] * square + coefficients[i];
  }
  return sums[0] + x * sums[1];
}

// For a positive x = 2^e m with m^2 in [1/2, 2): log x = e log 2 + 2 atanh((m - 1) / (m + 1)).
template <class T>
T portable_log(T x) {
  constexpr double atanh_terms[] = {1.0,      1.0 / 3,  1.0 / 5,  1.0 / 7,  1.0 / 9,
                                    1.0 / 11, 1.0 / 13, 1.0 / 15, 1.0 / 17, 1.0 / 19};
  const auto exponent = (to_bits(x) - to_bits(std::numbers::sqrt2 / 2)) >> 52;
  const T mantissa = from_bits(to_bits(x) - (exponent << 52));
  const T ratio = (mantissa - 1) / (mantissa + 1);
  return to_float(exponent) * std::numbers::ln2 + 2 * ratio * series<T>(atanh_terms, ratio * ratio);
}

// ndtri(1/2 + offset), for |offset| <= 1/2 - 2^-53, which keeps w within the near tail's fit.
template <class T>
T centred_quantile(T offset) {
  const T w = -portable_log<T>((1 - 2 * offset) * (1 + 2 * offset));
  const T centre = offset * series<T>(fits::quantile_centre.coefficients, w - 3);
  if constexpr (Number<T>) {
    if (w < 6) {
      return centre;
    }
  }
  const T ratio = series<T>(fits::quantile_near_tail.coefficients, portable_log(w) - 2.7);
  return select(w < 6, centre, copysign(sqrt(w) * ratio, offset));
}

struct CentredQuantile {
  static constexpr auto name = "centred_quantile";
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::floats;
  static constexpr bool flat = true;  // Its operand is made from integers.
  static double value(double offset) { return centred_quantile(offset); }
  static Scalar value(Scalar offset) { return centred_quantile(offset); }
};

}  // namespace
}  // namespace elementwise

Array random::detail::normal_from_bits(const Array& bits) {
  // With its sign bit flipped, k - 2^51 is the arithmetic shift of the bits.
  const Array centred = bitwise_right_shift(bits ^ Array(INT64_MIN), 12);
  const Array offset = (astype(centred, DType::float64) + 0.5) * 0x1p-52;
  return elementwise::apply_rule<elementwise::CentredQuantile>({offset});
}

}  // namespace pullback
