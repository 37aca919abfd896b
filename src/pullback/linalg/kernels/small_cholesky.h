// The Cholesky factor and its two derivatives, element by element. See `small.h`.
#pragma once

#include "pullback/linalg/kernels/symmetry.h"

namespace pullback::linalg::detail::small {

// Replaces the lower triangle by that of (a + a^T) / 2.
template <class V>
void symmetrize(Matrix<V> a) {
  const V half = constant_like(a(0, 0), 0.5);
  for (Index i = 1; i < a.rows; ++i) {
    for (Index j = 0; j < i; ++j) {
      a(i, j) = half * a(i, j) + half * a(j, i);
    }
  }
}

template <class V>
void scale_lower(Matrix<V> a, double factor) {
  for (Index i = 0; i < a.rows; ++i) {
    for (Index j = 0; j <= i; ++j) {
      a(i, j) = constant_like(a(i, j), factor) * a(i, j);
    }
  }
}

// Makes the first pivot NaN unless |a[i, j] - a[j, i]| <= tolerance sqrt(|a[i, i] a[j, j]|), and
// both triangles are given. `roots` is a row of room.
template <class V>
void spoil_if_asymmetric(Matrix<V> a, Matrix<V> roots, DType dtype) {
  for (Index i = 0; i < a.rows; ++i) {
    roots(0, i) = sqrt(constant_like(a(0, 0), asymmetry_tolerance(dtype)) * abs(a(i, i)));
  }
  auto symmetric = a(0, 0) == a(0, 0);
  for (Index i = 1; i < a.rows; ++i) {
    for (Index j = 0; j < i; ++j) {
      symmetric = symmetric & (abs(a(i, j) - a(j, i)) <= roots(0, i) * roots(0, j));
    }
  }
  const auto scale = [&](Index i, Index j) { return geometric_scale(a, i, j); };
  const V spoiled = constant_like(a(0, 0), nan);
  a(0, 0) = select(is_half_given(a, dtype, scale), spoiled, select(symmetric, a(0, 0), spoiled));
}

// From the lower triangle of A to L. The columns from a bad pivot on are NaN.
template <class V>
void cholesky(Matrix<V> l) {
  const V zero = constant_like(l(0, 0), 0);
  for (Index j = 0; j < l.rows; ++j) {
    const auto remainder = [&](Index i) {
      V sum = l(i, j);
      for (Index k = 0; k < j; ++k) {
        sum = sum - l(i, k) * l(j, k);
      }
      return sum;
    };
    const V pivot = remainder(j);
    const auto is_good = (zero < pivot) & (pivot < constant_like(zero, infinity));
    const V root = sqrt(select(is_good, pivot, constant_like(zero, nan)));
    l(j, j) = root;
    for (Index i = j + 1; i < l.rows; ++i) {
      l(i, j) = remainder(i) / root;
      l(j, i) = zero;
    }
  }
}

// From the lower triangle of S to the lower triangular X with X L^T + L X^T = S.
template <class V>
void cholesky_jvp(Matrix<V> l, Matrix<V> x) {
  for (Index j = 0; j < l.rows; ++j) {
    const auto remainder = [&](Index i) {
      V sum = x(i, j);
      for (Index k = 0; k < j; ++k) {
        sum = sum - (x(i, k) * l(j, k) + l(i, k) * x(j, k));
      }
      return sum;
    };
    x(j, j) = remainder(j) / (l(j, j) + l(j, j));
    for (Index i = j + 1; i < l.rows; ++i) {
      x(i, j) = (remainder(i) - l(i, j) * x(j, j)) / l(j, j);
      x(j, i) = constant_like(l(0, 0), 0);
    }
  }
}

// From the lower triangle of H to the symmetric B with tril(B L) = H.
template <class V>
void cholesky_vjp(Matrix<V> l, Matrix<V> b) {
  for (Index j = l.rows - 1; j >= 0; --j) {
    for (Index i = l.rows - 1; i >= j; --i) {
      V sum = b(i, j);
      for (Index k = l.rows - 1; k > j; --k) {
        sum = sum - b(i, k) * l(k, j);
      }
      b(i, j) = sum / l(j, j);
      b(j, i) = b(i, j);
    }
  }
}

}  // namespace pullback::linalg::detail::small
