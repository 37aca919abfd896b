// LAPACK's orthogonal factorisations of one matrix, which must not be empty. The results are
// column-major, and NaN if the input is not finite (LAPACK may hang on that) or does not converge.
#pragma once

#include "pullback/linalg/kernels/small.h"

namespace pullback::linalg::detail {

template <class T>
struct Lapack {
  // Of (a + a^T) / 2, in ascending order, and NaN if `a` is clearly asymmetric. `values` is a row,
  // and `vectors` may be empty.
  static void eigh(Matrix<T> a, Matrix<T> values, Matrix<T> vectors);
  // a = u diag(values) vh, in descending order. `u` and `vh` are thin, square or empty.
  static void svd(Matrix<T> a, Matrix<T> values, Matrix<T> u, Matrix<T> vh);
  // `q` is thin or square, and `r` has min(m, n) rows.
  static void qr(Matrix<T> a, Matrix<T> q, Matrix<T> r);
};

// These routines cannot be divided over the pool, so a large one may use the library's threads.
// Their number changes the last digits, so the choice must not depend on the number of ours.
bool may_use_library_threads(Index rows, Index columns);

// `for_each_member` for tasks that call `Lapack`. A few large matrices take turns with the
// library's threads, and any others go over the pool.
void for_each_factorisation(Index members, Index rows, Index columns, double flops,
                            FunctionRef<void(Index)> task);

// The largest magnitude, or NaN if an element is not finite.
template <class T>
T largest_magnitude(Matrix<T> a) {
  T largest = 0;
  T zero_or_nan = 0;
  small::for_each_element(a, [&](Index row, Index column) {
    largest = std::max(largest, std::abs(a(row, column)));
    zero_or_nan += a(row, column) * 0;
  });
  return largest + zero_or_nan;
}

}  // namespace pullback::linalg::detail
