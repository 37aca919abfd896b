// Complex numbers of any element type, and the same few functions for real ones, so that a kernel
// is written once for both. See `small.h` for V.
#pragma once

#include "pullback/linalg/kernels/wide.h"

namespace pullback::linalg::detail::small {

// Of doubles, it is laid out as LAPACK's.
template <class V>
struct Complex {
  V re;
  V im;

  friend Complex operator-(const Complex& z) { return {-z.re, -z.im}; }
  friend Complex operator+(const Complex& a, const Complex& b) {
    return {a.re + b.re, a.im + b.im};
  }
  friend Complex operator-(const Complex& a, const Complex& b) {
    return {a.re - b.re, a.im - b.im};
  }
  friend Complex operator*(const Complex& a, const Complex& b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  friend Complex operator*(const Complex& z, const V& x) { return {z.re * x, z.im * x}; }
  friend Complex operator/(const Complex& z, const V& x) { return {z.re / x, z.im / x}; }
  // The divisor is scaled by its larger part, so that no square overflows or underflows.
  friend Complex operator/(const Complex& a, const Complex& b) {
    const Complex unit = b / select(abs(b.re) < abs(b.im), abs(b.im), abs(b.re));
    return a * Complex{unit.re, -unit.im} / (b.re * unit.re + b.im * unit.im);
  }

  friend Complex constant_like(const Complex& like, double value) {
    return {constant_like(like.re, value), constant_like(like.re, 0)};
  }
};

template <class N>
inline constexpr bool is_complex_number = false;
template <class V>
inline constexpr bool is_complex_number<Complex<V>> = true;

template <class N>
auto real_part(const N& x) {
  if constexpr (is_complex_number<N>) {
    return x.re;
  } else {
    return x;
  }
}

// The real `x` as an N.
template <class N, class V>
N from_real(const V& x) {
  if constexpr (is_complex_number<N>) {
    return {x, constant_like(x, 0)};
  } else {
    return x;
  }
}

template <class N>
N conjugate(const N& x) {
  if constexpr (is_complex_number<N>) {
    return {x.re, -x.im};
  } else {
    return x;
  }
}

// |re| + |im|, by which LAPACK chooses pivots. It is within a factor of 1.5 of the modulus.
template <class N>
auto magnitude(const N& x) {
  if constexpr (is_complex_number<N>) {
    return abs(x.re) + abs(x.im);
  } else {
    return abs(x);
  }
}

// To and from numbers whose products stay in range, and such a product without its factor `x`.
inline Wide<double> widened(double x) { return Wide(x); }
inline double narrowed(const Wide<double>& x) { return x.narrow(); }
inline Wide<double> quotient(const Wide<double>& product, double x) { return product / Wide(x); }

template <class V>
Complex<Wide<V>> widened(const Complex<V>& z) {
  return {Wide<V>(z.re), Wide<V>(z.im)};
}

template <class V>
Complex<V> narrowed(const Complex<Wide<V>>& z) {
  return {z.re.narrow(), z.im.narrow()};
}

template <class V>
Complex<Wide<V>> quotient(const Complex<Wide<V>>& product, const Complex<V>& x) {
  return product * widened(constant_like(x, 1) / x);
}

// The real parts of a matrix, or with `index` 1 the imaginary ones.
template <class V>
Matrix<V> part_of(Matrix<Complex<V>> z, int index) {
  return {reinterpret_cast<V*>(z.data) + index, z.rows, z.columns, 2 * z.row_stride,
          2 * z.column_stride};
}

}  // namespace pullback::linalg::detail::small
