// The elementary functions of z = x + iy. The inverse ones are in the forms of W. Kahan, "Branch
// cuts for complex elementary functions" (1987). In their products a zero wins over a
// factor that has overflowed, so that a real argument keeps a real result.
#include "pullback/ops/complex/elementary.h"

#include <numbers>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/hyperbolic.h"
#include "pullback/ops/elementwise/math.h"

namespace pullback::complex_math {
namespace {

namespace pb = pullback;

// y + ix, which turns each circular function but the cosine into its hyperbolic twin.
Array swapped(const Array& z) { return Array::of_parts(imag(z), real(z)); }

// log |x + iy|, given x^2 + y^2 - 1. Near the unit circle that mends the rounding of the length.
Array log_length(const Array& x, const Array& y, const Array& excess) {
  const Array length = hypot(x, y);
  const Array lost = excess - (length - 1) * (length + 1);
  return pb::log(length) + where(smaller_at_seam(excess, 0.25), 0.5 * lost, 0);
}

// The roots of 1 - z and 1 + z, with the signs of zeros kept.
Array root_of_rest(const Array& z) { return pb::sqrt(make_complex(1 - real(z), -imag(z))); }
Array root_of_shift(const Array& z, int by) {
  return pb::sqrt(make_complex(real(z) + by, imag(z)));
}

Array scaled(const Array& z, double factor) {
  return make_complex(factor * real(z), factor * imag(z));
}

}  // namespace

// In the right half plane it is t + iy / (2t), with t^2 = (|z| + x) / 2. In the left, +-i sqrt(-z).
Array sqrt(const Array& z) {
  const Array y = imag(z);
  const Array is_left = below_seam(real(z), 0);
  const Array half = 0.5 * where(is_left, -real(z), real(z));
  const Array t = where(pb::isinf(y), pb::abs(y), pb::sqrt(hypot(half, 0.5 * y) + half));
  const Array quotient = y / (2 * t);
  const Array other = where(pb::isnan(quotient) & ~pb::isnan(t), y, quotient);
  const Array is_below = signbit(y);
  return make_complex(where(is_left, where(is_below, -other, other), t),
                      where(is_left, where(is_below, -t, t), other));
}

Array exp(const Array& z) {
  const Array length = pb::exp(real(z));
  return make_complex(product_or_zero(length, pb::cos(imag(z))),
                      product_or_zero(length, pb::sin(imag(z))));
}

Array exp2(const Array& z) {
  const Array length = pb::exp2(real(z));
  const Array phase = std::numbers::ln2 * imag(z);
  return make_complex(product_or_zero(length, pb::cos(phase)),
                      product_or_zero(length, pb::sin(phase)));
}

// e^x cos y - 1 = expm1(x) - 2 e^x sin^2(y / 2).
Array expm1(const Array& z) {
  const Array whole = pb::exp(z);
  const Array near = pb::expm1(real(z)) - 2 * pb::exp(real(z)) * pb::square(pb::sin(imag(z) / 2));
  return make_complex(where(below_seam(real(z), 1), near, real(whole) - 1), imag(whole));
}

Array log(const Array& z) {
  const Array x = real(z);
  return make_complex(log_length(x, imag(z), (x - 1) * (x + 1) + pb::square(imag(z))), angle(z));
}

Array log2(const Array& z) { return scaled(pb::log(z), std::numbers::log2e); }
Array log10(const Array& z) { return scaled(pb::log(z), std::numbers::log10e); }

Array log1p(const Array& z) {
  const Array x = real(z);
  const Array y = imag(z);
  return make_complex(log_length(1 + x, y, x * (2 + x) + pb::square(y)), atan2(y, 1 + x));
}

Array sinh(const Array& z) {
  return make_complex(product_or_zero(pb::sinh(real(z)), pb::cos(imag(z))),
                      product_or_zero(pb::cosh(real(z)), pb::sin(imag(z))));
}

Array cosh(const Array& z) {
  return make_complex(product_or_zero(pb::cosh(real(z)), pb::cos(imag(z))),
                      product_or_zero(pb::sinh(real(z)), pb::sin(imag(z))));
}

// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), both over cosh^2 x: nothing overflows.
Array tanh(const Array& z) {
  const Array t = pb::tanh(real(z));
  const Array cosine = pb::cos(imag(z));
  const Array damped = elementwise::sech_squared(real(z)) * cosine;
  const Array divisor = t * t + damped * cosine;
  return make_complex(t / divisor, damped * pb::sin(imag(z)) / divisor);
}

Array sin(const Array& z) { return swapped(pb::sinh(swapped(z))); }
Array cos(const Array& z) { return pb::cosh(make_complex(-imag(z), real(z))); }
Array tan(const Array& z) { return swapped(pb::tanh(swapped(z))); }

// Near 0 it is the Taylor series, since the quotient's derivatives cancel there.
Array sinc(const Array& z) {
  const Array w = scaled(z, std::numbers::pi);
  const Array is_near = below_seam(pb::abs(w), 1);
  const Array squared = pb::square(where(is_near, w, 0));
  Array series = 1;
  for (int n = 22; n > 0; n -= 2) {
    series = 1 - series * squared / (n * (n + 1));
  }
  const Array far = where(is_near, 1, w);
  return where(is_near, series, pb::sin(far) / far);
}

Array asin(const Array& z) {
  const Array a = root_of_rest(z);
  const Array b = root_of_shift(z, 1);
  return make_complex(atan2(real(z), real(a) * real(b) - imag(a) * imag(b)),
                      pb::asinh(real(a) * imag(b) - imag(a) * real(b)));
}

Array acos(const Array& z) {
  const Array a = root_of_rest(z);
  const Array b = root_of_shift(z, 1);
  return make_complex(2 * atan2(real(a), real(b)),
                      pb::asinh(real(b) * imag(a) - imag(b) * real(a)));
}

Array acosh(const Array& z) {
  const Array a = root_of_shift(z, -1);
  const Array b = root_of_shift(z, 1);
  return make_complex(pb::asinh(real(a) * real(b) + imag(a) * imag(b)),
                      2 * atan2(imag(a), real(b)));
}

// The real part is odd in x, and is log1p(4x / |1 - z|^2) / 4.
Array atanh(const Array& z) {
  const Array y = imag(z);
  const Array is_left = below_seam(real(z), 0);
  const Array x = where(is_left, -real(z), real(z));
  const Array distance = hypot(1 - x, y);
  const Array size = 0.25 * pb::log1p(4 * (x / distance / distance));
  return make_complex(where(is_left, -size, size),
                      0.5 * atan2(y, 0.5 * ((1 - x) * (1 + x) - pb::square(y))));
}

Array asinh(const Array& z) { return swapped(pb::asin(swapped(z))); }
Array atan(const Array& z) { return swapped(pb::atanh(swapped(z))); }

}  // namespace pullback::complex_math
