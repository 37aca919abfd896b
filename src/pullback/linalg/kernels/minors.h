// Determinants and their derivatives, in forms that hold at singular matrices.
#pragma once

#include <span>

#include "pullback/linalg/kernels/small.h"

namespace pullback::linalg::detail {

// From the LU factors.
template <class T>
T determinant(Matrix<T> lu, Matrix<T> swaps);

// The cofactors, which are the gradient of the determinant, from the LU factors.
template <class T>
void cofactors(Matrix<T> lu, Matrix<T> swaps, Matrix<T> out);

// The derivative of the cofactors of `a` along each of `directions` in turn. With k of them it
// takes time in proportion to n^(k + 1), after a factorisation. T is double or a complex one, and
// `out` must hold zeros.
template <class T>
void cofactor_derivative(Matrix<T> a, std::span<const Matrix<T>> directions, Matrix<T> out);

}  // namespace pullback::linalg::detail
