// Words are int32, which wrap in C++ as we compile it and in generated code.
#include <array>
#include <cstdint>

#include "pullback/ops/elementwise_rule.h"
#include "pullback/random/kernels.h"

namespace pullback {
namespace elementwise {
namespace {

constexpr std::int64_t low_half = 0xFFFFFFFF;

std::int32_t narrow(std::int64_t x) { return static_cast<std::int32_t>(x); }
std::int64_t widen(std::int32_t x) { return x; }
Scalar narrow(Scalar x) { return convert(x, DType::int32); }
Scalar widen(Scalar x) { return convert(x, DType::int64); }

// A right shift copies the sign, which the mask clears.
template <class Word>
Word rotate_left(Word x, int count) {
  return (x << count) | ((x >> (32 - count)) & ((1 << count) - 1));
}

template <class T>
T encrypt(T key, T counter) {
  constexpr int rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  constexpr std::int32_t parity = 0x1BD11BDA;
  const std::array schedule{narrow(key >> 32), narrow(key), narrow(key ^ (key >> 32)) ^ parity};
  auto first = narrow(counter >> 32) + schedule[0];
  auto second = narrow(counter) + schedule[1];
#pragma GCC unroll 5
  for (int injection = 1; injection <= 5; ++injection) {
#pragma GCC unroll 4
    for (const int count : rotations[(injection - 1) % 2]) {
      first = first + second;
      second = rotate_left(second, count) ^ first;
    }
    first = first + schedule[injection % 3];
    second = second + schedule[(injection + 1) % 3] + injection;
  }
  return (widen(first) << 32) | (widen(second) & low_half);
}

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
