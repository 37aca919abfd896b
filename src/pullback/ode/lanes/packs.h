// Arithmetic that differs from lane to lane, written once for a "pack": a double, which is one
// lane, or a Quad, which is four. Both round alike, so a member's result does not depend on which.
#pragma once

#include <bit>
#include <cmath>
#include <type_traits>

#include "pullback/ode/lanes/rows.h"

namespace pullback::detail::integration {

using Quad [[gnu::vector_size(32)]] = double;
using QuadBits [[gnu::vector_size(32)]] = std::uint64_t;

// The lanes of one pack. A comparison of its numbers gives what `?:`, `&` and `|` take.
template <class T>
struct LanePack {
  static constexpr bool is_quad = std::is_same_v<T, Quad>;
  static constexpr Index lanes = is_quad ? 4 : 1;

  [[nodiscard]] static T all(double value) { return value - T{}; }

  [[nodiscard]] T load(const double* row) const {
    T value;
    std::memcpy(&value, row + first, sizeof value);
    return value;
  }
  [[nodiscard]] T load(const PerLane& numbers) const { return load(numbers.values); }
  void store(double* row, T value) const { std::memcpy(row + first, &value, sizeof value); }
  void store(PerLane& numbers, T value) const { store(numbers.values, value); }

  [[nodiscard]] auto is_in(Mask mask) const {
    if constexpr (is_quad) {
      return (QuadBits{1, 2, 4, 8} & (mask >> first)) != 0;
    } else {
      return has(mask, first);
    }
  }
  // Leaves the other lanes as they are.
  void store_in(Mask lanes, PerLane& numbers, T value) const {
    store(numbers, is_in(lanes) ? value : load(numbers));
  }
  [[nodiscard]] Mask where(auto condition) const {
    if constexpr (is_quad) {
      const auto bits = condition & decltype(condition){1, 2, 4, 8};
      return static_cast<Mask>(bits[0] | bits[1] | bits[2] | bits[3]) << first;
    } else {
      return static_cast<Mask>(condition) << first;
    }
  }

  [[nodiscard]] Mask all_lanes() const { return (only(lanes) - 1) << first; }

  int first = 0;
};

// With a NaN, these three give their first operand.
template <class T>
T larger(T a, T b) {
  return b > a ? b : a;
}
template <class T>
T smaller(T a, T b) {
  return b < a ? b : a;
}
template <class T>
T clamped(T x, double low, double high) {
  return smaller(larger(x, LanePack<T>::all(low)), LanePack<T>::all(high));
}

template <class T>
auto is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

// The number whose bits are `change` of those of x.
template <class T, class Change>
T with_bits(T x, const Change& change) {
  if constexpr (LanePack<T>::is_quad) {
    return reinterpret_cast<Quad>(change(reinterpret_cast<QuadBits>(x)));
  } else {
    return std::bit_cast<double>(change(std::bit_cast<std::uint64_t>(x)));
  }
}

template <class T>
T magnitude(T x) {
  return with_bits(x, [](auto bits) { return bits & ~(std::uint64_t{1} << 63); });
}

// For a positive normal x, within 2e-3. It is exact at powers of two, and so continuous.
template <class T>
T rough_log2(T x) {
  const T exponent =
      with_bits(x, [](auto bits) { return bits >> 52 | std::bit_cast<std::uint64_t>(0x1p52); }) -
      (0x1p52 + 1023);
  const T f =
      with_bits(x, [](auto bits) { return bits << 12 >> 12 | std::bit_cast<std::uint64_t>(1.0); }) -
      1;
  return (exponent + f) + f * (1 - f) * (0.4228 - 0.1563 * f);
}

// For |x| < 1000, within 2e-4 of itself. It is exact at integers.
template <class T>
T rough_exp2(T x) {
  constexpr double rounder = 0x1.8p52 + 1023;  // Leaves a biased exponent in the lowest bits.
  const T rounded = (x - 0.5) + rounder;
  const T f = x - (rounded - rounder);
  const T power = with_bits(rounded, [](auto bits) { return bits << 52; });
  return power * ((1 + f) - f * (1 - f) * (0.3045 + 0.0790 * f));
}

#ifdef __x86_64__
template <class Work>
[[gnu::target("avx2"), gnu::flatten]] void for_each_quad(int width, const Work& work) {
  for (int first = 0; first < width; first += 4) {
    work(LanePack<Quad>{first});
  }
}
#endif

// Calls `work` with each pack of a group.
template <class Work>
[[gnu::flatten]] void for_each_pack(int width, const Work& work) {
#ifdef __x86_64__
  if (width >= 4 && __builtin_cpu_supports("avx2")) {
    for_each_quad(width, work);
    return;
  }
#endif
  for (int lane = 0; lane < width; ++lane) {
    work(LanePack<double>{lane});
  }
}

}  // namespace pullback::detail::integration
