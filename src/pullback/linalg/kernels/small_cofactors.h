// The cofactors of a matrix from its LU factors, element by element. See `small.h`.
#pragma once

#include <vector>

#include "pullback/linalg/kernels/wide.h"

namespace pullback::linalg::detail::small {

// out = scale adj(U)^T for the upper triangle U of `u`, without division, so that U may be
// singular. adj(U)[i, j] is y[i, j] times the pivots before i and after j, where y[j, j] = 1 and
// y[i, j] = -sum over i < k <= j of u[i, k] y[k, j] times the pivots between i and k.
template <class V>
void triangular_cofactors(Matrix<V> u, const V& scale, Matrix<V> out) {
  const V zero = constant_like(scale, 0);
  V after = scale;
  for (Index j = u.rows - 1; j >= 0; --j) {
    out(j, j) = constant_like(scale, 1);
    for (Index i = j - 1; i >= 0; --i) {
      V sum = u(i, j);
      for (Index k = j - 1; k > i; --k) {
        sum = u(i, k) * out(j, k) + u(k, k) * sum;
      }
      out(j, i) = -sum;
    }
    V outside = after;
    for (Index i = 0; i < u.rows; ++i) {
      out(j, i) = i <= j ? out(j, i) * outside : zero;
      outside = outside * u(i, i);
    }
    after = after * u(j, j);
  }
}

// out = sign L^-T adj(U)^T: the cofactors, but for the order of their rows.
template <class V>
void unpermuted_cofactors(Matrix<V> lu, const V& sign, Matrix<V> out) {
  triangular_cofactors(lu, sign, out);
  for (Index row = lu.rows - 2; row >= 0; --row) {
    for (Index column = 0; column < lu.rows; ++column) {
      V sum = out(row, column);
      for (Index k = row + 1; k < lu.rows; ++k) {
        sum = sum - lu(k, row) * out(k, column);
      }
      out(row, column) = sum;
    }
  }
}

// Where those two are safe in plain numbers. No partial product exceeds G, the product of U's row
// sums above 1, and no diagonal element of adj(U) is below S, that of the pivots below 1. So if
// G / S is well within range, nothing overflows, and what underflows is below the rounding.
template <class V>
auto cofactors_stay_in_range(Matrix<V> lu) {
  const V one = constant_like(lu(0, 0), 1);
  V most = one;
  V least = one;
  for (Index i = 0; i < lu.rows; ++i) {
    V sum = abs(lu(i, i));
    least = least * select(sum < one, sum, one);
    for (Index k = i + 1; k < lu.rows; ++k) {
      sum = sum + abs(lu(i, k));
    }
    most = most * select(sum < one, one, sum);
  }
  return most < least * constant_like(one, dtype_like(one) == DType::float32 ? 0x1p100 : 0x1p960);
}

// Calls `kernel(lu, sign, out)`, which is one of those two, on `Wide` numbers.
template <class V, class Kernel>
void in_wide_numbers(const Kernel& kernel, Matrix<V> lu, const V& sign, Matrix<V> out) {
  const Index n = lu.rows;
  std::vector<Wide<V>> room(2 * n * n);
  const auto factors = Matrix<Wide<V>>::row_major(room.data(), n, n);
  const auto results = Matrix<Wide<V>>::row_major(room.data() + n * n, n, n);
  for_each_element(lu, [&](Index i, Index j) { factors(i, j) = Wide<V>(lu(i, j)); });
  kernel(factors, Wide<V>(sign), results);
  for_each_element(out, [&](Index i, Index j) { out(i, j) = results(i, j).narrow(); });
}

}  // namespace pullback::linalg::detail::small
