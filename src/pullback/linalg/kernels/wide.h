// Numbers whose products neither overflow nor underflow, without branches. See `small.h` for V.
#pragma once

#include "pullback/linalg/kernels/small.h"

namespace pullback::linalg::detail::small {

template <class V>
DType dtype_like([[maybe_unused]] const V& x) {
  if constexpr (std::is_same_v<V, Scalar>) {
    return x.dtype();
  } else if constexpr (std::is_floating_point_v<V>) {
    return sizeof(V) == sizeof(float) ? DType::float32 : DType::float64;
  } else {
    return dtype_like(typename V::Element());
  }
}

// mantissa B^(2 exponent), with the mantissa between 1 / B and B. B is a power of two, so the
// digits are those of plain arithmetic, and B^3 is in range, so no step here leaves it.
template <class V>
class Wide {
 public:
  Wide() = default;
  explicit Wide(const V& x) : Wide(x, constant_like(x, 0)) { normalise(); }

  [[nodiscard]] V narrow() const {
    V x = mantissa_;
    for (const double steps : {0.0, 1.0, 2.0}) {
      x = x * select(number(steps) < exponent_, power(2),
                     select(exponent_ < number(-steps), power(-2), number(1)));
    }
    return x;
  }

  Wide operator-() const { return {-mantissa_, exponent_}; }
  Wide operator*(const Wide& other) const {
    return {mantissa_ * other.mantissa_, exponent_ + other.exponent_};
  }
  Wide operator/(const Wide& other) const {
    return {mantissa_ / other.mantissa_, exponent_ - other.exponent_};
  }
  Wide operator+(const Wide& other) const {
    const V exponent = select(exponent_ < other.exponent_, other.exponent_, exponent_);
    return {mantissa_at(exponent) + other.mantissa_at(exponent), exponent};
  }
  Wide operator-(const Wide& other) const { return *this + -other; }

  friend Wide constant_like(const Wide& like, double value) { return Wide(like.number(value)); }

 private:
  // Below that of any product, so that a sum never takes the scale of a zero.
  static constexpr double exponent_of_zero = -0x1p22;

  Wide(const V& mantissa, const V& exponent) : mantissa_(mantissa), exponent_(exponent) {
    normalise();
  }

  [[nodiscard]] V number(double value) const { return constant_like(mantissa_, value); }

  // B^k.
  [[nodiscard]] V power(int k) const {
    return number(std::ldexp(1.0, k * (dtype_like(mantissa_) == DType::float32 ? 40 : 320)));
  }

  void normalise() {
    const auto is_large = power(1) < abs(mantissa_);
    const auto is_small = abs(mantissa_) < power(-1);
    const V shift = select(is_large, number(1), select(is_small, number(-1), number(0)));
    exponent_ = select(mantissa_ == number(0), number(exponent_of_zero), exponent_ + shift);
    mantissa_ = mantissa_ * select(is_large, power(-2), select(is_small, power(2), number(1)));
  }

  // For an exponent that is not below its own. Two steps down, a term is below a sum's rounding.
  [[nodiscard]] V mantissa_at(const V& exponent) const {
    const V gap = exponent - exponent_;
    return mantissa_ *
           select(gap == number(0), number(1), select(gap == number(1), power(-2), number(0)));
  }

  V mantissa_;
  V exponent_;
};

}  // namespace pullback::linalg::detail::small
