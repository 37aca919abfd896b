// The product of two matrices in BLAS or directly, divided over the pool.
#pragma once

#include "pullback/core/matrix.h"

namespace pullback::detail::blas {

// c = alpha a b + beta c, for float and double. All three must suit BLAS. With beta = 0, `c` is
// not read; an empty `a` leaves it alone. The rounding does not depend on the number of threads.
// Returns false only if `c` is known to hold no NaN.
template <class T>
bool multiply(double alpha, Matrix<T> a, Matrix<T> b, double beta, Matrix<T> c);

// One of the strides of `x` must be 1.
template <class T>
bool has_nan(Matrix<T> x);

// Whether `multiply` does without BLAS for a `c` of `rows` by `columns`.
bool is_direct(Index rows, Index columns, Index depth);

// An operand as Fortran takes it: a column-major matrix, and whether to transpose that.
template <class T>
struct Operand {
  explicit Operand(const Matrix<T>& matrix)
      : transpose(matrix.is_column_major() ? 'N' : 'T'),
        stored(matrix.is_column_major() ? matrix : matrix.transposed()) {}

  char transpose;
  Matrix<T> stored;
};

}  // namespace pullback::detail::blas
