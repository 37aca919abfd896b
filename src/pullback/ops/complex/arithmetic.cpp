// Sums, products, quotients, powers and tests of complex numbers.
#include "pullback/ops/complex/elementary.h"
#include "pullback/ops/complex/linear.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/elementwise_rule.h"
#include "pullback/ops/shape/create.h"

namespace pullback {
namespace elementwise {
namespace {

struct Seam {
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::floats;
};

struct BelowSeam : Seam {
  static constexpr auto name = "below_seam";
  template <class T>
  static auto value(T a, T b) {
    return a < b;
  }
};

struct SmallerAtSeam : Seam {
  static constexpr auto name = "smaller_at_seam";
  template <class T>
  static auto value(T a, T b) {
    return abs(a) < abs(b);
  }
};

}  // namespace
}  // namespace elementwise

namespace complex_math {
namespace {

// NumPy multiplies up to this exponent too.
constexpr double largest_whole_power = 99;

// A real operand's is a scalar, which costs no pass over memory.
Array imag_of(const Array& z) { return z.is_complex() ? imag(z) : elementwise::like(z, 0); }

Array whole_power(const Array& z, int exponent) {
  if (exponent < 0) {
    return 1 / whole_power(z, -exponent);
  }
  if (exponent <= 1) {
    return exponent == 1 ? z : ones_like(z);
  }
  return exponent % 2 == 1 ? whole_power(z, exponent - 1) * z
                           : complex_math::square(whole_power(z, exponent / 2));
}

}  // namespace

Array below_seam(const Array& a, const Array& b) {
  return elementwise::apply_rule<elementwise::BelowSeam>({a, b});
}

Array smaller_at_seam(const Array& a, const Array& b) {
  return elementwise::apply_rule<elementwise::SmallerAtSeam>({a, b});
}

Array add(const Array& a, const Array& b) {
  return make_complex(real(a) + real(b), imag_of(a) + imag_of(b));
}

Array subtract(const Array& a, const Array& b) {
  return make_complex(real(a) - real(b), imag_of(a) - imag_of(b));
}

Array multiply(const Array& a, const Array& b) {
  return make_complex(real(a) * real(b) - imag_of(a) * imag_of(b),
                      real(a) * imag_of(b) + imag_of(a) * real(b));
}

Array square(const Array& z) {
  return make_complex(real(z) * real(z) - imag(z) * imag(z), 2 * (real(z) * imag(z)));
}

// Smith's method: both are multiplied by conj(b) over the larger part of b, so no square overflows.
Array divide(const Array& a, const Array& b) {
  if (!b.is_complex()) {
    return detail::by_parts(a, [&b](const Array& part) { return part / b; });
  }
  const Array is_steep = smaller_at_seam(real(b), imag(b));
  const Array larger = where(is_steep, imag(b), real(b));
  const Array smaller = where(is_steep, real(b), imag(b));
  const Array quotient = smaller / larger;
  const Array ratio = where(pullback::isnan(quotient), 0, quotient);  // So that 1 / 0 is infinite.
  const Array length = larger + smaller * ratio;
  const Array c = where(is_steep, ratio, 1);
  const Array s = where(is_steep, 1, ratio);
  return make_complex((real(a) * c + imag_of(a) * s) / length,
                      (imag_of(a) * c - real(a) * s) / length);
}

// exp(b log a). At a = 0 the first two powers keep their derivatives, and the others have those of
// |a|^b: zero, or else not finite.
Array pow(const Array& a, const Array& b) {
  const Array base = astype(a, complex_dtype(a.dtype()));
  if (b.rank() == 0 && !b.is_traced() && imag(b).item() == 0) {
    const double exponent = real(b).item();
    if (exponent == std::trunc(exponent) && std::abs(exponent) <= largest_whole_power) {
      return whole_power(base, static_cast<int>(exponent));
    }
    if (exponent == 0.5) {
      return complex_math::sqrt(base);
    }
  }
  const Array is_zero = base == 0;
  const Array general = complex_math::exp(b * complex_math::log(where(is_zero, 1, base)));
  const Array size = pullback::pow(pullback::abs(base), real(b));
  const Array limit = where((real(b) > 0) | (b == 0), size, elementwise::not_a_number);
  return where(is_zero, where(b == 1, base, where(b == 2, base * base, limit)), general);
}

Array sign(const Array& z) {
  const Array length = pullback::abs(z);
  return where(length == 0, 0, z / length);
}

Array equal(const Array& a, const Array& b) {
  return (real(a) == real(b)) & (imag_of(a) == imag_of(b));
}

Array not_equal(const Array& a, const Array& b) { return ~complex_math::equal(a, b); }

Array isnan(const Array& z) { return pullback::isnan(real(z)) | pullback::isnan(imag(z)); }
Array isinf(const Array& z) { return pullback::isinf(real(z)) | pullback::isinf(imag(z)); }
Array isfinite(const Array& z) { return pullback::isfinite(real(z)) & pullback::isfinite(imag(z)); }

}  // namespace complex_math
}  // namespace pullback
