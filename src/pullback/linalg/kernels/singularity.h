// Whether rounding the elements of a matrix could make it singular, in O(n^2) from its factors.
//
// Small pivots do not tell: the rounding of earlier steps can leave one far above epsilon. Inverse
// iteration finds the vectors that come nearest to null, since each solve magnifies them by the
// condition number. Both tests compare like with like, so neither depends on units.
#pragma once

#include <cstdint>

#include "pullback/linalg/kernels/scaled_lu.h"

namespace pullback::linalg::detail::small {

// The relative change of each element that is put down to rounding. The elements of a product such
// as X^T X are off by an epsilon or two.
template <class V>
V element_rounding(const V& like, DType dtype) {
  return constant_like(like, 4 * epsilon(dtype));
}

// Numbers between 1 and 2 in no pattern, so that no structured null vector is orthogonal to them.
inline double patternless(Index i) {
  auto bits = static_cast<std::uint64_t>(i + 1) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 31U)) * 0xbf58476d1ce4e5b9U;
  return 1 + static_cast<double>(bits >> 40U) * 0x1p-24;
}

template <class V>
V with_sign_of(const V& sign, const V& x) {
  return select(sign < constant_like(x, 0), -x, x);
}

// With x and y nearly null on the right and on the left, changing each element by a fraction t can
// move y^T a x by t |y|^T |a| |x|. The matrix counts as singular if that reaches zero, or if the
// factors are so far from the matrix that they mistake y^T a x by half.
template <class Tools, class V>
auto is_singular(const ScaledLu<Tools, V>& factors, Matrix<V> magnitudes, DType dtype) {
  const Index n = magnitudes.rows;
  const V zero = constant_like(magnitudes(0, 0), 0);
  const V rounding = element_rounding(zero, dtype);
  typename Tools::Column x(n, 1);
  typename Tools::Column y(n, 1);
  typename Tools::Column terms(n, 1);
  typename Tools::Column spare(n, 1);
  const auto each = [n](const auto& f) {
    for (Index i = 0; i < n; ++i) {
      f(i);
    }
  };
  const auto find_terms = [&] {
    each([&](Index i) { spare(i, 0) = abs(x(i, 0)); });
    Tools::multiply(magnitudes, spare, terms);
  };

  each([&](Index i) { spare(i, 0) = constant_like(zero, patternless(i)); });
  Tools::multiply(magnitudes, spare, x);
  each([&](Index i) { x(i, 0) = x(i, 0) * constant_like(zero, patternless(n + i)); });
  factors.solve(false, x);
  find_terms();

  each([&](Index i) { spare(i, 0) = constant_like(zero, 1) / terms(i, 0); });
  Tools::multiply(magnitudes.transposed(), spare, y);
  each([&](Index i) { y(i, 0) = with_sign_of(x(i, 0), y(i, 0)); });
  factors.solve(true, y);

  // With the signs of y on the right-hand side, nothing cancels in y^T a x.
  V expected = zero;
  each([&](Index i) {
    x(i, 0) = with_sign_of(y(i, 0), rounding * terms(i, 0));
    expected = expected + y(i, 0) * x(i, 0);
  });
  factors.solve(false, x);
  find_terms();
  Tools::multiply(factors.a, x, spare);
  V product = zero;
  V reach = zero;
  each([&](Index i) {
    product = product + y(i, 0) * spare(i, 0);
    reach = reach + abs(y(i, 0)) * terms(i, 0);
  });
  const auto is_wrong = expected < constant_like(zero, 2) * abs(product - expected);
  return (reach < constant_like(zero, infinity)) & ((expected < rounding * reach) | is_wrong);
}

// For a = l l^T, with l lower triangular. With D^2 the diagonal of a, any x bounds the
// least eigenvalue of the correlation matrix D^-1 a D^-1 by |l^T x|^2 / |D x|^2.
template <class Tools, class V>
auto is_singular_product(Matrix<V> l, DType dtype) {
  const Index n = l.rows;
  const V zero = constant_like(l(0, 0), 0);
  typename Tools::Column deviations(n, 1);
  typename Tools::Column x(n, 1);
  for (Index i = 0; i < n; ++i) {
    V variance = zero;
    for (Index j = 0; j <= i; ++j) {
      variance = variance + l(i, j) * l(i, j);
    }
    deviations(i, 0) = sqrt(variance);
    x(i, 0) = deviations(i, 0) * constant_like(zero, patternless(i));
  }
  // Twice, since the start may be nearly orthogonal to the null vector.
  V image = zero;
  V length = zero;
  for (int pass = 0; pass < 2; ++pass) {
    image = length = zero;
    Tools::solve(l, {.lower = true}, x);
    for (Index i = 0; i < n; ++i) {
      image = image + x(i, 0) * x(i, 0);
    }
    Tools::solve(l.transposed(), {.lower = false}, x);
    for (Index i = 0; i < n; ++i) {
      const V scaled = deviations(i, 0) * x(i, 0);
      length = length + scaled * scaled;
      x(i, 0) = deviations(i, 0) * (element_rounding(zero, dtype) * scaled);
    }
  }
  return (zero < length) & (image <= element_rounding(zero, dtype) * length);
}

}  // namespace pullback::linalg::detail::small
