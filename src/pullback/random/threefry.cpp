#include <cstdint>

#include "pullback/ops/elementwise_rule.h"
#include "pullback/random/cipher.h"
#include "pullback/random/kernels.h"

namespace pullback {
namespace elementwise {
namespace {

using draws::encrypt, draws::low_half;

template <class T>
T high_half(T x) {
  return (x >> 32) & low_half;
}

// The high 64 bits of the unsigned product, from those of the halves.
template <class T>
T multiply_high(T a, T b) {
  const T inner = high_half(a) * (b & low_half) + high_half((a & low_half) * (b & low_half));
  const T outer = (a & low_half) * high_half(b) + (inner & low_half);
  return high_half(a) * high_half(b) + high_half(inner) + high_half(outer);
}

template <class T>
T scale(T high, T low, T span) {
  const T a = high * span;
  const T b = multiply_high(low, span);
  const T carry = (((a & b) | ((a | b) & ~(a + b))) >> 63) & 1;
  return multiply_high(high, span) + carry;
}

struct OnWords {
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::integers;
};

struct Threefry : OnWords {
  static constexpr auto name = "threefry";
  static std::int64_t value(std::int64_t key, std::int64_t counter) {
    return encrypt(key, counter);
  }
  static Scalar value(Scalar key, Scalar counter) { return encrypt(key, counter); }
};

struct ScaleFraction : OnWords {
  static constexpr auto name = "scale_fraction";
  static std::int64_t value(std::int64_t high, std::int64_t low, std::int64_t span) {
    return scale(high, low, span);
  }
  static Scalar value(Scalar high, Scalar low, Scalar span) { return scale(high, low, span); }
};

}  // namespace
}  // namespace elementwise

Array random::detail::threefry(const Array& key, const Array& counter) {
  return elementwise::apply_rule<elementwise::Threefry>({astype(key, DType::int64), counter});
}

Array random::detail::scale_fraction(const Array& high, const Array& low, const Array& span) {
  return elementwise::apply_rule<elementwise::ScaleFraction>({high, low, span});
}

}  // namespace pullback
