// Maths functions for float64 numbers and Scalars. The usual ones differ in their last bits between
// plain and compiled code. These use only operations that IEEE 754 rounds exactly, in a fixed
// order.
#pragma once

#include <bit>
#include <cstdint>
#include <numbers>
#include <span>

#include "pullback/ops/elementwise/numbers.h"
#include "pullback/ops/elementwise/special_fits.h"

namespace pullback::elementwise::draws {

namespace fits = pullback::detail::fits;

inline std::int64_t to_bits(double x) { return std::bit_cast<std::int64_t>(x); }
inline double from_bits(std::int64_t bits) { return std::bit_cast<double>(bits); }
inline Scalar to_bits(Scalar x) { return bitcast(x, DType::int64); }
inline Scalar from_bits(Scalar bits) { return bitcast(bits, DType::float64); }

// For a small integer. Through int32, since AVX2 cannot convert vectors of int64.
inline double to_float(std::int64_t x) { return static_cast<std::int32_t>(x); }
inline Scalar to_float(Scalar x) { return convert(convert(x, DType::int32), DType::float64); }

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

// A positive normal number as 2^exponent mantissa, with mantissa^2 in [1/2, 2).
template <class T>
struct Binary {
  T exponent;
  T mantissa;
};

template <class T>
Binary<T> in_binary(T x) {
  const auto exponent = (to_bits(x) - to_bits(std::numbers::sqrt2 / 2)) >> 52;
  return {to_float(exponent), from_bits(to_bits(x) - (exponent << 52))};
}

// atanh(s) / s in s^2.
inline constexpr double atanh_terms[] = {1.0,      1.0 / 3,  1.0 / 5,  1.0 / 7,  1.0 / 9, 1.0 / 11,
                                         1.0 / 13, 1.0 / 15, 1.0 / 17, 1.0 / 19, 1.0 / 21};

// For a positive normal x = 2^e m: log x = e log 2 + 2 atanh((m - 1) / (m + 1)).
template <class T>
T portable_log(T x) {
  const auto [exponent, mantissa] = in_binary(x);
  const T ratio = (mantissa - 1) / (mantissa + 1);
  const T sum = series<T>(std::span(atanh_terms).first(10), ratio * ratio);
  return exponent * std::numbers::ln2 + 2 * ratio * sum;
}

// log(1 + x) - x, for x > -1, without cancellation near 0. With 1 + x = 2^e (1 + f) and
// s = f / (2 + f), log(1 + f) = 2 atanh(s) and 2 s = f - f s.
template <class T>
T log1p_minus(T x) {
  const auto [exponent, mantissa] = in_binary<T>(1 + x);
  const T f = select(exponent == 0, x, mantissa - 1);
  const T s = f / (2 + f);
  const T rest = s * (2 * s * s * series<T>(std::span(atanh_terms).subspan(1), s * s) - f);
  return exponent * std::numbers::ln2 + (f - x) + rest;
}

// exp(x) = 2^k exp(x - k log 2). Two factors of 2^k reach overflow and the subnormal numbers.
template <class T>
T portable_exp(T x) {
  constexpr double ln2_high = 0x1.62e42feep-1;  // Its products with k are exact.
  constexpr double ln2_low = 0x1.a39ef35793c76p-33;
  static constexpr auto taylor = [] {
    std::array<double, 13> terms{1};  // Of (exp(r) - 1) / r.
    for (std::size_t i = 1; i < terms.size(); ++i) {
      terms[i] = terms[i - 1] / static_cast<double>(i + 1);
    }
    return terms;
  }();
  const auto power = [](T whole) { return from_bits(to_bits(whole + (0x1.8p52 + 1023)) << 52); };
  const T clamped = select(x < -746, -746, select(x > 710, 710, x));
  const T k = rint(clamped * std::numbers::log2e);
  const T r = clamped - k * ln2_high - k * ln2_low;
  const T half = floor(0.5 * k);
  return (1 + r * series<T>(taylor, r)) * power(half) * power(k - half);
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

}  // namespace pullback::elementwise::draws
