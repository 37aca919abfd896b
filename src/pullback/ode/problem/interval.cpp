#include "pullback/ode/problem/interval.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace pullback::detail::integration {
namespace {

using std::numbers::pi;
constexpr double infinity = all_numbers.high;
constexpr Interval zero{0, 0};
constexpr Interval one{1, 1};
constexpr Interval either{0, 1};

Interval point(double x) { return {x, x}; }
bool contains(Interval x, double value) { return x.low <= value && value <= x.high; }
Interval hull(Interval a, Interval b) {
  return {std::fmin(a.low, b.low), std::fmax(a.high, b.high)};
}

Interval operator-(Interval x) { return {-x.high, -x.low}; }
Interval operator+(Interval a, Interval b) { return {a.low + b.low, a.high + b.high}; }
Interval operator-(Interval a, Interval b) { return a + -b; }

// An infinite bound is never reached, so its product with zero is zero.
Interval operator*(Interval a, Interval b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [low, high] = std::minmax(
      {times(a.low, b.low), times(a.low, b.high), times(a.high, b.low), times(a.high, b.high)});
  return {low, high};
}

Interval operator/(Interval a, Interval b) {
  if (b.is_point() && b.low != 0) {
    return b.low > 0 ? Interval{a.low / b.low, a.high / b.low}
                     : Interval{a.high / b.low, a.low / b.low};
  }
  if (b.low == 0 && b.high > 0) {
    return a * Interval{1 / b.high, infinity};
  }
  return a * (contains(b, 0) ? all_numbers : Interval{1 / b.high, 1 / b.low});
}

Interval magnitude(Interval x) {
  return contains(x, 0) ? Interval{0, std::max(-x.low, x.high)} : x.low > 0 ? x : -x;
}

Interval square(Interval x) { return magnitude(x) * magnitude(x); }

// The image under an increasing function, of the part of `x` that lies in its domain.
Interval rising(double (*f)(double), Interval x, Interval domain = all_numbers) {
  if (x.high < domain.low || x.low > domain.high) {
    return point(std::nan(""));
  }
  return {f(std::max(x.low, domain.low)), f(std::min(x.high, domain.high))};
}

Interval root(Interval x) { return rising(std::sqrt, x, {0, infinity}); }

// Whether `x` holds phase + k period for some whole k.
bool meets(Interval x, double phase, double period) {
  return std::ceil((x.low - phase) / period) * period + phase <= x.high;
}

// For sine or cosine, which is 1 at `crest`.
Interval wave(double (*f)(double), Interval x, double crest) {
  if (x.high - x.low >= 2 * pi) {
    return {-1, 1};
  }
  const Interval ends = hull(point(f(x.low)), point(f(x.high)));
  return {meets(x, crest + pi, 2 * pi) ? -1 : ends.low, meets(x, crest, 2 * pi) ? 1 : ends.high};
}

Interval sine(Interval x) { return wave(std::sin, x, pi / 2); }
Interval cosine(Interval x) { return wave(std::cos, x, 0); }

Interval power(Interval x, double exponent) {
  const bool whole = exponent == std::floor(exponent);
  if (exponent < 0) {
    return one / power(x, -exponent);
  }
  const Interval base = !whole ? Interval{std::min(x.high, std::max(x.low, 0.0)), x.high}
                        : std::fmod(exponent, 2) == 0 ? magnitude(x)
                                                      : x;
  return {std::pow(base.low, exponent), std::pow(base.high, exponent)};
}

Enclosure operator+(const Enclosure& a, const Enclosure& b) {
  return {a.value + b.value, a.slope + b.slope};
}

Enclosure operator*(const Enclosure& a, const Enclosure& b) {
  return {&a == &b ? square(a.value) : a.value * b.value, a.slope * b.value + a.value * b.slope};
}

// For a function that is constant piece by piece.
Enclosure stepped(Interval value) { return {value, value.is_point() ? zero : all_numbers}; }

bool is_constant(const Enclosure& x) {
  return x.value.is_point() && x.slope.low == 0 && x.slope.high == 0;
}

Enclosure decided(bool surely, bool never) { return stepped(surely ? one : never ? zero : either); }

// The functions of one float: bounds on the value and on the derivative.
Enclosure elementary(Primitive primitive, Interval x) {
  const Interval positive{0, infinity};
  const Interval unit{-1, 1};
  switch (primitive) {
    case Primitive::sqrt:
      return {root(x), point(0.5) / root(x)};
    case Primitive::exp:
      return {rising(std::exp, x), rising(std::exp, x)};
    case Primitive::expm1:
      return {rising(std::expm1, x), rising(std::exp, x)};
    case Primitive::log:
      return {rising(std::log, x, positive), one / x};
    case Primitive::log1p:
      return {rising(std::log1p, x, {-1, infinity}), one / (one + x)};
    case Primitive::log2:
      return {rising(std::log2, x, positive), point(std::numbers::log2e) / x};
    case Primitive::log10:
      return {rising(std::log10, x, positive), point(std::numbers::log10e) / x};
    case Primitive::sin:
      return {sine(x), cosine(x)};
    case Primitive::cos:
      return {cosine(x), -sine(x)};
    case Primitive::tan:
      return meets(x, pi / 2, pi) ? stepped(all_numbers)
                                  : Enclosure{rising(std::tan, x), one / square(cosine(x))};
    case Primitive::asin:
      return {rising(std::asin, x, unit), one / root(one - square(x))};
    case Primitive::acos:
      return {point(pi / 2) - rising(std::asin, x, unit), -one / root(one - square(x))};
    case Primitive::atan:
      return {rising(std::atan, x), one / (one + square(x))};
    case Primitive::sinh:
      return {rising(std::sinh, x), rising(std::cosh, magnitude(x))};
    case Primitive::cosh:
      return {rising(std::cosh, magnitude(x)), rising(std::sinh, x)};
    case Primitive::tanh:
      return {rising(std::tanh, x), one - square(rising(std::tanh, x))};
    case Primitive::asinh:
      return {rising(std::asinh, x), one / root(one + square(x))};
    case Primitive::acosh:
      return {rising(std::acosh, x, {1, infinity}), one / root(square(x) - one)};
    case Primitive::atanh:
      return {rising(std::atanh, x, unit), one / (one - square(x))};
    default:  // abs
      return {magnitude(x), x.low >= 0 ? one : x.high <= 0 ? -one : unit};
  }
}

Enclosure composed(Primitive primitive, const Enclosure& x) {
  const Enclosure outer = elementary(primitive, x.value);
  return {outer.value, outer.slope * x.slope};
}

Enclosure raised(const Enclosure& base, const Enclosure& exponent) {
  if (!is_constant(exponent)) {
    return composed(Primitive::exp, exponent * composed(Primitive::log, base));
  }
  const double p = exponent.value.low;
  return {power(base.value, p), point(p) * power(base.value, p - 1) * base.slope};
}

Enclosure angle(const Enclosure& a, const Enclosure& b) {
  if (b.value.low <= 0 && contains(a.value, 0) && !(a.value.is_point() && b.value.is_point())) {
    return stepped({-pi, pi});
  }
  const auto [low, high] =
      std::minmax({std::atan2(a.value.low, b.value.low), std::atan2(a.value.low, b.value.high),
                   std::atan2(a.value.high, b.value.low), std::atan2(a.value.high, b.value.high)});
  return {{low, high},
          (b.value * a.slope - a.value * b.slope) / (square(a.value) + square(b.value))};
}

Enclosure converted(const Enclosure& x, DType dtype) {
  if (dtype == DType::boolean) {
    return decided(!contains(x.value, 0), x.value.is_point());
  }
  return is_floating(dtype) ? x : stepped(rising(std::trunc, x.value));
}

// Bounds on integers are known only where the operands are.
Enclosure on_bits(const ScalarProgram::Step& step, Interval a, Interval b) {
  if (step.primitive == Primitive::bit_not) {
    return stepped((step.dtype == DType::boolean ? one : -one) - a);
  }
  if (step.dtype != DType::boolean && !(a.is_point() && b.is_point())) {
    return stepped(all_numbers);
  }
  const auto apply = [&](double x, double y) {
    const auto i = static_cast<std::int64_t>(x);
    const auto j = static_cast<std::int64_t>(y);
    return static_cast<double>(step.primitive == Primitive::bit_and  ? i & j
                               : step.primitive == Primitive::bit_or ? i | j
                                                                     : i ^ j);
  };
  const auto [low, high] = std::minmax(
      {apply(a.low, b.low), apply(a.low, b.high), apply(a.high, b.low), apply(a.high, b.high)});
  return stepped({low, high});
}

Enclosure compared(Primitive primitive, Interval a, Interval b) {
  const bool same = a.is_point() && b.is_point() && a.low == b.low;
  const bool apart = !(a.low <= b.high && b.low <= a.high);
  switch (primitive) {
    case Primitive::less:
      return decided(a.high < b.low, !(a.low < b.high));
    case Primitive::less_equal:
      return decided(a.high <= b.low, !(a.low <= b.high));
    case Primitive::equal:
      return decided(same, apart);
    default:
      return decided(apart, same);
  }
}

}  // namespace

bool can_enclose(Primitive primitive) {
  // The primitives that are listed between these and the maths functions are not arithmetic.
  return primitive != Primitive::shift_left && primitive != Primitive::shift_right &&
         (primitive <= Primitive::bitcast || primitive >= Primitive::exp);
}

Enclosure enclose(const ScalarProgram::Step& step, const Enclosure& a, const Enclosure& b,
                  const Enclosure& c) {
  switch (step.primitive) {
    case Primitive::add:
      return a + b;
    case Primitive::subtract:
      return {a.value - b.value, a.slope - b.slope};
    case Primitive::multiply:
    case Primitive::chain:
      return a * b;
    case Primitive::fma:
      return a * b + c;
    case Primitive::divide: {
      const Interval quotient = a.value / b.value;
      return converted({quotient, (a.slope - quotient * b.slope) / b.value}, step.dtype);
    }
    case Primitive::fmod:
      return stepped(is_constant(a) && is_constant(b) ? point(std::fmod(a.value.low, b.value.low))
                                                      : hull(b.value, -b.value));
    case Primitive::negate:
      return {-a.value, -a.slope};
    case Primitive::floor:
      return stepped(rising(std::floor, a.value));
    case Primitive::ceil:
      return stepped(rising(std::ceil, a.value));
    case Primitive::trunc:
      return stepped(rising(std::trunc, a.value));
    case Primitive::rint:
      return stepped(rising(std::rint, a.value));
    case Primitive::copysign:
      return composed(Primitive::abs, a) *
             stepped({std::copysign(1, b.value.low), std::copysign(1, b.value.high)});
    case Primitive::less:
    case Primitive::less_equal:
    case Primitive::equal:
    case Primitive::not_equal:
      // x != x asks for NaN.
      return &a == &b ? compared(step.primitive, point(a.value.low), point(a.value.low))
                      : compared(step.primitive, a.value, b.value);
    case Primitive::bit_and:
    case Primitive::bit_or:
    case Primitive::bit_xor:
    case Primitive::bit_not:
      return on_bits(step, a.value, b.value);
    case Primitive::select:
      return !a.value.is_point() ? Enclosure{hull(b.value, c.value), all_numbers}
             : a.value.low != 0  ? b
                                 : c;
    case Primitive::convert:
      return converted(a, step.dtype);
    case Primitive::bitcast:
      return stepped(point(static_cast<double>(std::bit_cast<std::int64_t>(a.value.low))));
    case Primitive::pow:
      return raised(a, b);
    case Primitive::atan2:
      return angle(a, b);
    case Primitive::hypot:
      return composed(Primitive::sqrt, a * a + b * b);
    default:
      return composed(step.primitive, a);
  }
}

}  // namespace pullback::detail::integration
