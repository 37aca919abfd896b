// Telling a symmetric matrix from one that is not. See `small.h` for V.
#pragma once

#include <vector>

#include "pullback/linalg/kernels/small.h"

namespace pullback::linalg::detail {

// How far a[i, j] and a[j, i] may differ, relative to the matrix. It lets through the steps that
// finite differences take in each precision.
constexpr double asymmetry_tolerance(DType dtype) { return dtype == DType::float32 ? 3e-2 : 5e-3; }

// The same for a matrix with an imaginary part. A loss is small beside its frequency, and must not
// be dropped, so this lets through only rounding.
constexpr double hermitian_tolerance(DType dtype) {
  return (dtype == DType::float32 ? 64 : 1024) * epsilon(dtype);
}

namespace small {

// Whether each pair of elements is given once at most, as in one triangle, however large the
// diagonal. Two kinds of diagonal matrix are let through: one with rounding error beside it, and
// one with the step of a finite difference in one element. Those are small beside `scale(i, j)`.
template <class V, class Scale>
auto is_half_given(Matrix<V> a, DType dtype, const Scale& scale) -> decltype(a(0, 0) < a(0, 0)) {
  const V zero = constant_like(a(0, 0), 0);
  const V one = constant_like(zero, 1);
  auto lacks_mirrors = zero < one;
  for (Index i = 1; i < a.rows; ++i) {
    for (Index j = 0; j < i; ++j) {
      lacks_mirrors = lacks_mirrors & ((a(i, j) == zero) | (a(j, i) == zero));
    }
    if (!may_hold(lacks_mirrors)) {
      return lacks_mirrors;
    }
  }
  const V rounding = constant_like(zero, 64 * epsilon(dtype));
  const V step = constant_like(zero, dtype == DType::float32 ? 2e-3 : 2e-4);
  V count = zero;
  for (Index i = 1; i < a.rows; ++i) {
    for (Index j = 0; j < i; ++j) {
      if (const V size = abs(a(i, j) - a(j, i)); may_hold(zero < size)) {
        const V unit = scale(i, j);
        count = count + as_number(rounding * unit < size, one) + as_number(step * unit < size, one);
      }
    }
  }
  return lacks_mirrors & (one < count);
}

// The scale of the elements of a covariance.
template <class V>
V geometric_scale(Matrix<V> a, Index i, Index j) {
  return sqrt(abs(a(i, i))) * sqrt(abs(a(j, j)));
}

// The scale of the elements of a matrix whose `largest` has spread its rounding to the rest.
template <class T>
T spectral_scale(Matrix<T> a, T largest, Index i, Index j) {
  return std::max({std::abs(a(i, i)), std::abs(a(j, j)), largest / 64});
}

// Elements [i, j] and [j, i] of such a matrix are compared at the product of entries i and j of
// this. One stiff row then hides nothing in the others. A row whose diagonal is next to nothing has
// no scale of its own, and may hold only rounding or a finite difference.
template <class T>
std::vector<T> roots_of_row_scales(Matrix<T> a, T largest, DType dtype) {
  std::vector<T> roots(a.rows);
  for_each_element(a, [&](Index i, Index j) { roots[i] = std::max(roots[i], std::abs(a(i, j))); });
  const T least = T(std::sqrt(epsilon(dtype))) * largest;
  for (Index i = 0; i < a.rows; ++i) {
    roots[i] = std::sqrt(std::abs(a(i, i)) > least ? roots[i] : largest);
  }
  return roots;
}

}  // namespace small
}  // namespace pullback::linalg::detail
