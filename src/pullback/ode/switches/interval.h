// Bounds on a function of time, and on its slope, over a span of times.
//
// Bounds are not rounded outward. A crossing that this could hide is no deeper than a rounding
// error.
#pragma once

#include <limits>

#include "pullback/ir/scalar_program.h"
#include "pullback/ode/lanes/packs.h"

namespace pullback::detail::integration {

// For each lane of a pack. NaN bounds stand for a function that is NaN throughout. A bool is 0
// or 1.
template <class T>
struct Bounds {
  [[nodiscard]] bool is_point() const { return low == high; }

  T low = {};
  T high = {};
};

template <class T>
struct Enclosures {
  Bounds<T> value;
  Bounds<T> slope;
};

using Interval = Bounds<double>;
using Enclosure = Enclosures<double>;

inline constexpr Interval all_numbers{-std::numeric_limits<double>::infinity(),
                                      std::numeric_limits<double>::infinity()};

template <class T>
Bounds<T> operator-(const Bounds<T>& x) {
  return {-x.high, -x.low};
}
template <class T>
Bounds<T> operator+(const Bounds<T>& a, const Bounds<T>& b) {
  return {a.low + b.low, a.high + b.high};
}
template <class T>
Bounds<T> operator-(const Bounds<T>& a, const Bounds<T>& b) {
  return a + -b;
}

// An infinite bound is never reached, so its product with zero is zero.
template <class T>
Bounds<T> operator*(const Bounds<T>& a, const Bounds<T>& b) {
  const auto times = [](const T& x, const T& y) { return ((x == 0) | (y == 0)) ? T{} : x * y; };
  const T corners[] = {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low),
                       times(a.high, b.high)};
  return {smaller(smaller(corners[0], corners[1]), smaller(corners[2], corners[3])),
          larger(larger(corners[0], corners[1]), larger(corners[2], corners[3]))};
}

template <class T>
Bounds<T> operator*(const T& factor, const Bounds<T>& x) {
  const T first = factor == 0 ? T{} : factor * x.low;
  const T second = factor == 0 ? T{} : factor * x.high;
  return {factor < 0 ? second : first, factor < 0 ? first : second};
}

template <class T>
Enclosures<T> operator+(const Enclosures<T>& a, const Enclosures<T>& b) {
  return {a.value + b.value, a.slope + b.slope};
}
template <class T>
Enclosures<T> operator-(const Enclosures<T>& a, const Enclosures<T>& b) {
  return {a.value - b.value, a.slope - b.slope};
}
template <class T>
Enclosures<T> operator*(const Enclosures<T>& a, const Enclosures<T>& b) {
  return {a.value * b.value, a.slope * b.value + a.value * b.slope};
}

// Bounds on |x|.
Interval absolute(Interval x);

// Whether `enclose` knows the primitive.
bool can_enclose(Primitive primitive);

// Bounds on the result of a step that is neither a load nor a literal, from those on its operands.
Enclosure enclose(const ScalarProgram::Step& step, const Enclosure& a, const Enclosure& b,
                  const Enclosure& c);

}  // namespace pullback::detail::integration
