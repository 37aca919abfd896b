// Threefry, for int64 numbers and Scalars. Words are int32, which wrap in C++ as we compile it and
// in generated code.
#pragma once

#include <array>
#include <cstdint>

#include "pullback/ir/scalar.h"

namespace pullback::elementwise::draws {

inline constexpr std::int64_t low_half = 0xFFFFFFFF;

inline std::int32_t narrow(std::int64_t x) { return static_cast<std::int32_t>(x); }
inline std::int64_t widen(std::int32_t x) { return x; }
inline Scalar narrow(Scalar x) { return convert(x, DType::int32); }
inline Scalar widen(Scalar x) { return convert(x, DType::int64); }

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

}  // namespace pullback::elementwise::draws
