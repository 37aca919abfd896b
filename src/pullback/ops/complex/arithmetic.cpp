// Sums, products, quotients, powers and tests of complex numbers.
#include "pullback/ops/complex/elementary.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/elementwise_rule.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"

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

struct ProductOrZero {
  static constexpr auto name = "product_or_zero";
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::floats;
  template <class T>
  static T value(T a, T b) {
    const T product = a * b;
    const auto is_nan = product != product;  // NOLINT(misc-redundant-expression)
    return select(is_nan & ((a == 0) | (b == 0)), 0, product);
  }
  static Array partial_a(const Array& /*a*/, const Array& b, const Array& /*y*/) { return b; }
  static Array partial_b(const Array& a, const Array& /*b*/, const Array& /*y*/) { return a; }
  static Array pinned(const Array& a, const Array& b, std::size_t index, bool other_moves) {
    return index == 0 ? zero_factor(a, b, other_moves) : zero_factor(b, a, other_moves);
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

// Smith's method: 1 / z = (c - is) / length, where the larger of c and s is 1, so nothing
// overflows.
struct Inverse {
  explicit Inverse(const Array& z) {
    const Array is_steep = z.is_complex() ? smaller_at_seam(real(z), imag(z)) : Array();
    const auto pick = [&is_steep](const Array& if_steep, const Array& otherwise) {
      return is_steep.defined() ? where(is_steep, if_steep, otherwise) : otherwise;
    };
    const Array larger = pick(imag_of(z), real(z));
    const Array smaller = pick(real(z), imag_of(z));
    const Array quotient = smaller / larger;
    const Array ratio =
        where(pullback::isnan(quotient), 0, quotient);  // So that 1 / 0 is infinite.
    length = larger + smaller * ratio;
    c = pick(ratio, 1);
    s = pick(1, ratio);
  }

  Array c;
  Array s;
  Array length;
};

// By squaring, for known whole exponents n of at most `largest` in size.
Array whole_power(const Array& z, const Array& n, int largest) {
  const Array count = astype(pullback::abs(n), DType::int64);
  const auto where_known = [](const Array& holds, const Array& a, const Array& b) {
    return holds.rank() > 0 ? where(holds, a, b) : holds.item<bool>() ? a : b;
  };
  Array product;
  Array factor = z;
  for (int bit = 1; bit <= largest; bit *= 2) {
    if (const Array is_set = (count & bit) != 0; any(is_set).item<bool>()) {
      const Array term = where_known(is_set, factor, 1);
      product = product.defined() ? product * term : term;
    }
    factor = 2 * bit <= largest ? complex_math::square(factor) : factor;
  }
  if (!product.defined()) {
    return ones_like(z + n);
  }
  return any(n < 0).item<bool>() ? where_known(n < 0, 1 / product, product) : product;
}

}  // namespace

Array product_or_zero(const Array& a, const Array& b) {
  return elementwise::apply_rule<elementwise::ProductOrZero>({a, b});
}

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

Array divide(const Array& a, const Array& b) {
  const auto [c, s, length] = Inverse(b);
  return make_complex((real(a) * c + imag_of(a) * s) / length,
                      (imag_of(a) * c - real(a) * s) / length);
}

Array reciprocal(const Array& z) {
  const auto [c, s, length] = Inverse(z);
  return make_complex(c / length, -s / length);
}

// exp(b log a). At a = 0 it is right to second order: past b = 2 it is flat, the powers 1 and 2 are
// products, and the others have the derivatives of |a|^b, which are zero or else not finite.
Array pow(const Array& a, const Array& b) {
  const Array base = astype(a, complex_dtype(a.dtype()));
  const Array n = real(b);
  if (!b.is_traced()) {
    if (b.rank() == 0 && (b == -1).item<bool>()) {
      return complex_math::reciprocal(base);
    }
    if (all((b == pullback::trunc(n)) & (pullback::abs(n) <= largest_whole_power)).item<bool>()) {
      return whole_power(base, n, max(concat({0, ravel(pullback::abs(n))})).item<int>());
    }
    if (b.rank() == 0 && (b == 0.5).item<bool>()) {
      return complex_math::sqrt(base);
    }
  }
  const Array is_zero = base == 0;
  const Array general = complex_math::exp(b * complex_math::log(where(is_zero, 1, base)));
  const Array size = where(below_seam(2, n), 0, pullback::pow(pullback::abs(base), n));
  const Array limit = where(below_seam(0, n) | (b == 0), size, elementwise::not_a_number);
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
