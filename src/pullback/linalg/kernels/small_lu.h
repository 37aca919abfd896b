// The LU factors and what follows from them, element by element. See `small.h`.
//
// The factors share one matrix, as in LAPACK. `swaps` is a row of floats, so that it fits a lane:
// step j exchanges row j with row swaps[j], which is never above it.
#pragma once

#include "pullback/linalg/kernels/small.h"

namespace pullback::linalg::detail::small {

template <class V>
void swap_rows(Matrix<V> x, Index step, const V& other) {
  if constexpr (std::is_floating_point_v<V>) {
    for (Index column = 0; column < x.columns; ++column) {
      std::swap(x(step, column), x(static_cast<Index>(other), column));
    }
  } else {
    for (Index row = step + 1; row < x.rows; ++row) {
      const auto chosen = other == constant_like(other, double(row));
      if (!may_hold(chosen)) {
        continue;
      }
      for (Index column = 0; column < x.columns; ++column) {
        const V raised = select(chosen, x(row, column), x(step, column));
        x(row, column) = select(chosen, x(step, column), x(row, column));
        x(step, column) = raised;
      }
    }
  }
}

// x = P^T x for A = P L U, or x = P x if `backward`.
template <class V>
void permute(Matrix<V> swaps, bool backward, Matrix<V> x) {
  for (Index count = 0; count < swaps.columns; ++count) {
    const Index step = backward ? swaps.columns - 1 - count : count;
    swap_rows(x, step, swaps(0, step));
  }
}

// Partial pivoting, with ties to the first row. A zero pivot leaves zeros below it.
template <class V>
void lu(Matrix<V> a, Matrix<V> swaps) {
  const V zero = constant_like(a(0, 0), 0);
  for (Index j = 0; j < swaps.columns; ++j) {
    V largest = abs(a(j, j));
    swaps(0, j) = constant_like(zero, double(j));
    for (Index i = j + 1; i < a.rows; ++i) {
      const auto is_larger = largest < abs(a(i, j));
      largest = select(is_larger, abs(a(i, j)), largest);
      swaps(0, j) = select(is_larger, constant_like(zero, double(i)), swaps(0, j));
    }
    swap_rows(a, j, swaps(0, j));
    const V pivot = select(a(j, j) == zero, constant_like(zero, 1), a(j, j));
    for (Index i = j + 1; i < a.rows; ++i) {
      const V factor = a(i, j) / pivot;
      a(i, j) = factor;
      for (Index k = j + 1; k < a.columns; ++k) {
        a(i, k) = a(i, k) - factor * a(j, k);
      }
    }
  }
}

// Sets lost[j] to 1 if pivot j is zero, or smaller than the rounding of the terms whose difference
// it is, and to 0 otherwise. Scaling rows or columns does not change the answer.
template <class V>
void find_lost_pivots(Matrix<V> lu, double epsilon, Matrix<V> lost) {
  const V zero = constant_like(lu(0, 0), 0);
  for (Index j = 0; j < lost.columns; ++j) {
    V terms = zero;
    for (Index k = 0; k < j; ++k) {
      terms = terms + abs(lu(j, k) * lu(k, j));
    }
    const auto is_lost =
        (lu(j, j) == zero) | (abs(lu(j, j)) < constant_like(zero, 2 * epsilon) * terms);
    lost(0, j) = select(is_lost, constant_like(zero, 1), zero);
  }
}

// b = A^-1 b or A^-T b, given `solve(t, triangle, b)` for triangular systems.
template <class V, class Solve>
void lu_solve(Matrix<V> lu, Matrix<V> swaps, bool transposed, Matrix<V> b, const Solve& solve) {
  if (!transposed) {
    permute(swaps, false, b);
  }
  const Matrix<V> factors = transposed ? lu.transposed() : lu;
  for (const bool lower : {true, false}) {
    solve(factors, Triangle{.lower = lower, .unit_diagonal = lower != transposed}, b);
  }
  if (transposed) {
    permute(swaps, true, b);
  }
}

// det P, which is 1 or -1.
template <class V>
V permutation_sign(Matrix<V> swaps) {
  V sign = constant_like(swaps(0, 0), 1);
  for (Index j = 0; j < swaps.columns; ++j) {
    sign = select(swaps(0, j) == constant_like(sign, double(j)), sign, -sign);
  }
  return sign;
}

}  // namespace pullback::linalg::detail::small
