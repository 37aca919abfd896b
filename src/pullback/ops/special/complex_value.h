// Complex arithmetic on doubles and Scalars, for values far from overflow and underflow.
#pragma once

#include "pullback/ops/special/wide_rule.h"

namespace pullback::elementwise::wide {

template <class T>
struct Complex {
  T re;
  T im;

  friend Complex operator+(const Complex& a, const Complex& b) {
    return {a.re + b.re, a.im + b.im};
  }
  friend Complex operator-(const Complex& a, const Complex& b) {
    return {a.re - b.re, a.im - b.im};
  }
  friend Complex operator*(const Complex& a, const Complex& b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend Complex operator/(const Complex& a, const Complex& b) {
    return (a * b.conjugate()).times(1 / (b.re * b.re + b.im * b.im));
  }

  [[nodiscard]] Complex plus(auto real) const { return {re + real, im}; }
  [[nodiscard]] Complex times(auto real) const { return {re * real, im * real}; }
  [[nodiscard]] Complex times_i() const { return {-im, re}; }
  [[nodiscard]] Complex conjugate() const { return {re, -im}; }
};

template <class T>
Complex<T> select(auto condition, const Complex<T>& a, const Complex<T>& b) {
  return {select(condition, a.re, b.re), select(condition, a.im, b.im)};
}

template <class T>
Complex<T> complex_polynomial(const Coefficients& coefficients, const Complex<T>& z) {
  Complex<T> sum{constant_like(z.re, coefficients.back()), constant_like(z.re, 0)};
  for (std::size_t k = coefficients.size() - 1; k-- > 0;) {
    sum = (sum * z).plus(coefficients[k]);
  }
  return sum;
}

// The `kind` of a rule that gives one part of a complex function.
inline constexpr int real_part = 0;
inline constexpr int imaginary_part = 1;

// The complex result for the argument `z`, from its float64 parts.
inline Array joined_like(const Array& z, const Array& re, const Array& im) {
  const DType dtype = real_dtype(z.dtype()) == DType::float32 ? DType::float32 : DType::float64;
  return make_complex(astype(re, dtype), astype(im, dtype));
}

}  // namespace pullback::elementwise::wide
