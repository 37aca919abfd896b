// The Cholesky factor and its two derivatives by recursion on blocks. Each does what its namesake
// in `small_cholesky.h` does, to a row-major matrix that has zeros above the diagonal.
#pragma once

#include "pullback/linalg/kernels/blocked.h"
#include "pullback/linalg/kernels/small_cholesky.h"

namespace pullback::linalg::detail::blocked {

inline constexpr Index cholesky_leaf = 16;

// x = x L^-T.
template <class T>
void divide_by_transpose(Matrix<T> l, Matrix<T> x) {
  Level3<T>::solve(l, {.lower = true}, x.transposed());
}

// Undoes what `add_lower_product` wrote above the diagonal.
template <class T>
void clear_above(const Quadrants<T>& x) {
  if (x.top.rows + x.bottom.rows <= full_block) {
    Passes<T>::fill(x.above, 0);
  }
}

// L21 = A21 L11^-T, and L22 is the factor of A22 - L21 L21^T. n^3 / 3 flops.
template <class T>
void cholesky(Matrix<T> matrix) {
  if (matrix.rows <= cholesky_leaf) {
    small::cholesky(matrix);
    return;
  }
  const Quadrants<T> l(matrix);
  cholesky(l.top);
  divide_by_transpose(l.top, l.below);
  Level3<T>::add_lower_product(-1, l.below, l.below.transposed(), l.bottom);
  cholesky(l.bottom);
  clear_above(l);
}

// c -= a x^T for a lower triangular x, without multiplying most of its zeros.
template <class T>
void subtract_triangular_product(Matrix<T> a, Matrix<T> x, Matrix<T> c) {
  if (x.rows <= full_block) {
    multiply(-1, a, x.transposed(), 1, c);
    return;
  }
  const Quadrants<T> parts(x);
  const Index cut = parts.top.rows;
  const Index rest = parts.bottom.rows;
  subtract_triangular_product(a.some_columns(0, cut), parts.top, c.some_columns(0, cut));
  multiply(-1, a.some_columns(0, cut), parts.below.transposed(), 1, c.some_columns(cut, rest));
  subtract_triangular_product(a.some_columns(cut, rest), parts.bottom, c.some_columns(cut, rest));
}

// The blocks of X L^T + L X^T = S give X11, then X21 = (S21 - L21 X11^T) L11^-T, and X22 from
// S22 - X21 L21^T - L21 X21^T. 2 n^3 / 3 flops.
template <class T>
void cholesky_jvp(Matrix<T> factor, Matrix<T> tangent) {
  if (factor.rows <= cholesky_leaf) {
    small::cholesky_jvp(factor, tangent);
    return;
  }
  const Quadrants<T> l(factor);
  const Quadrants<T> x(tangent);
  cholesky_jvp(l.top, x.top);
  subtract_triangular_product(l.below, x.top, x.below);
  divide_by_transpose(l.top, x.below);
  Level3<T>::add_lower_product(-1, x.below, l.below.transposed(), x.bottom);
  Level3<T>::add_lower_product(-1, l.below, x.below.transposed(), x.bottom);
  cholesky_jvp(l.bottom, x.bottom);
  clear_above(x);
}

// The blocks of tril(B L) = H give B22, then B21 = (H21 - B22 L21) L11^-1, and B11 from
// H11 - tril(B21^T L21). 2 n^3 / 3 flops.
template <class T>
void cholesky_vjp(Matrix<T> factor, Matrix<T> cotangent) {
  if (factor.rows <= cholesky_leaf) {
    small::cholesky_vjp(factor, cotangent);
    return;
  }
  const Quadrants<T> l(factor);
  const Quadrants<T> b(cotangent);
  cholesky_vjp(l.bottom, b.bottom);
  multiply(-1, b.bottom, l.below, 1, b.below);
  Level3<T>::solve(l.top.transposed(), {.lower = false}, b.below.transposed());
  Passes<T>::copy(b.below.transposed(), b.above);
  Level3<T>::add_lower_product(-1, b.above, l.below, b.top);
  cholesky_vjp(l.top, b.top);
}

}  // namespace pullback::linalg::detail::blocked
