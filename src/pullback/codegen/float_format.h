// The layout of float32 and float64, for the maths functions that work on their bits.
#pragma once

#include <limits>

#include "pullback/ir/scalar.h"

namespace pullback::detail::maths {

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// Whichever constant is for the dtype of `x`.
template <class T>
T by_dtype(Scalar x, T for_float32, T for_float64) {
  return x.dtype() == DType::float32 ? for_float32 : for_float64;
}

inline int fraction_bits(Scalar x) { return by_dtype(x, 23, 52); }
inline int exponent_bias(Scalar x) { return by_dtype(x, 127, 1023); }
inline double smallest_normal(Scalar x) { return by_dtype(x, 0x1p-126, 0x1p-1022); }

// Adding this to a smaller number rounds it to an integer, which the sum's low bits then hold.
inline double integer_shift(Scalar x) { return by_dtype(x, 0x1.8p23, 0x1.8p52); }

inline Scalar to_bits(Scalar x) { return bitcast(x, by_dtype(x, DType::int32, DType::int64)); }

inline Scalar from_bits(Scalar bits) {
  return bitcast(bits, bits.dtype() == DType::int32 ? DType::float32 : DType::float64);
}

// Both keep a NaN.
inline Scalar at_most(Scalar x, double limit) { return select(x > limit, limit, x); }
inline Scalar at_least(Scalar x, double limit) { return select(x < limit, limit, x); }

// log(2) = high + low, where a product of `high` and an exponent is exact.
inline double ln2_high(Scalar x) { return by_dtype(x, 0x1.62e4p-1, 0x1.62e42fefa38p-1); }
inline double ln2_low(Scalar x) { return by_dtype(x, 0x1.7f7d1cp-20, 0x1.ef35793c7673p-45); }

}  // namespace pullback::detail::maths
