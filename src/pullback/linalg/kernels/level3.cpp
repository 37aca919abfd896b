// Recursion turns most of the work into matrix products, which divide well over the pool.
#include "pullback/core/blas.h"
#include "pullback/linalg/kernels/blocked.h"
#include "pullback/linalg/kernels/small_lu.h"

namespace pullback::linalg::detail::blocked {
namespace {

namespace blas = pullback::detail::blas;

template <class T>
void solve_in_blas(Matrix<T> t, Triangle triangle, Matrix<T> b) {
  // A row-major system is solved as its transpose, x^T t^T = b^T.
  const bool from_left = b.is_column_major();
  if (!from_left) {
    t = t.transposed();
    triangle = triangle.transposed();
    b = b.transposed();
  }
  const blas::Operand<T> operand(t);
  const bool stored_lower = triangle.lower == (operand.transpose == 'N');
  const blas::OneThread one_thread;
  blas::call<"trsm", T>(from_left ? 'L' : 'R', stored_lower ? 'L' : 'U', operand.transpose,
                        triangle.unit_diagonal ? 'U' : 'N', b.rows, b.columns, T(1), t.data,
                        operand.stored.leading_dimension(), b.data, b.leading_dimension());
}

template <class T>
void lu_in_lapack(Matrix<T> a, Matrix<T> swaps) {
  std::vector<Index> storage(swaps.columns);
  const blas::Integers pivots{storage.data()};
  Index status = 0;
  const blas::OneThread one_thread;
  blas::call<"getrf", T>(a.rows, a.columns, a.data, a.leading_dimension(), pivots, &status);
  for (Index j = 0; j < swaps.columns; ++j) {
    // The search for the largest of NaNs may come back with any row.
    swaps(0, j) = static_cast<T>(std::clamp(pivots[j] - 1, j, a.rows - 1));
  }
}

// A column at a time, which for a column-major matrix stays in the cache.
template <class T>
void permute_columns_apart(Matrix<T> swaps, Matrix<T> x) {
  for_each_range(x.columns, 16.0 * double(swaps.columns), 1, [&](Index column, Index end) {
    for (; column < end; ++column) {
      small::permute(swaps, false, x.some_columns(column, 1));
    }
  });
}

}  // namespace

template <class T>
void Level3<T>::solve(Matrix<T> t, Triangle triangle, Matrix<T> b) {
  constexpr Index leaf = 32;
  if (t.rows <= leaf) {
    for_each_range(b.columns, double(t.rows * t.rows), 64, [&](Index first, Index end) {
      solve_in_blas(t, triangle, b.some_columns(first, end - first));
    });
    return;
  }
  const Quadrants<T> parts(t);
  const Matrix<T> top = b.some_rows(0, parts.top.rows);
  const Matrix<T> bottom = b.some_rows(parts.top.rows, parts.bottom.rows);
  if (triangle.lower) {
    solve(parts.top, triangle, top);
    multiply(-1, parts.below, top, 1, bottom);
    solve(parts.bottom, triangle, bottom);
  } else {
    solve(parts.bottom, triangle, bottom);
    multiply(-1, parts.above, bottom, 1, top);
    solve(parts.top, triangle, top);
  }
}

template <class T>
void Level3<T>::solve_keeping_zeros(Matrix<T> t, Triangle triangle, Matrix<T> b) {
  std::vector<Index> zero_columns;
  for (Index column = 0; column < b.columns; ++column) {
    if (Passes<T>::is_zero(b.some_columns(column, 1))) {
      zero_columns.push_back(column);
    }
  }
  solve(t, triangle, b);
  for (const Index column : zero_columns) {
    Passes<T>::fill(b.some_columns(column, 1), 0);
  }
}

template <class T>
void Level3<T>::add_lower_product(double alpha, Matrix<T> a, Matrix<T> b, Matrix<T> c) {
  if (c.rows <= full_block) {
    multiply(alpha, a, b, 1, c);
    return;
  }
  const Quadrants<T> parts(c);
  const Index cut = parts.top.rows;
  const Index rest = parts.bottom.rows;
  multiply(alpha, a.some_rows(cut, rest), b.some_columns(0, cut), 1, parts.below);
  const auto diagonal_block = [&](Index which) {
    const Index first = which * cut;
    const Index size = which == 0 ? cut : rest;
    add_lower_product(alpha, a.some_rows(first, size), b.some_columns(first, size),
                      c.block(first, first, size, size));
  };
  pullback::detail::for_each_member(2, double(cut * cut) * double(a.columns), diagonal_block);
}

template <class T>
void Level3<T>::lu(Matrix<T> a, Matrix<T> swaps) {
  constexpr Index leaf = 64;
  if (swaps.columns <= leaf) {
    lu_in_lapack(a, swaps);
    return;
  }
  const Index cut = first_half(swaps.columns);
  const Matrix<T> left = a.some_columns(0, cut);
  const Matrix<T> right = a.some_columns(cut, a.columns - cut);
  const Matrix<T> lower_left = left.some_rows(cut, a.rows - cut);
  const Matrix<T> lower_right = right.some_rows(cut, a.rows - cut);
  const Matrix<T> early_swaps = swaps.some_columns(0, cut);
  const Matrix<T> late_swaps = swaps.some_columns(cut, swaps.columns - cut);

  lu(left, early_swaps);
  permute_columns_apart(early_swaps, right);
  solve(left.some_rows(0, cut), {.lower = true, .unit_diagonal = true}, right.some_rows(0, cut));
  multiply(-1, lower_left, right.some_rows(0, cut), 1, lower_right);
  lu(lower_right, late_swaps);
  permute_columns_apart(late_swaps, lower_left);
  for (Index j = 0; j < late_swaps.columns; ++j) {
    late_swaps(0, j) += static_cast<T>(cut);
  }
}

template struct Level3<float>;
template struct Level3<double>;

}  // namespace pullback::linalg::detail::blocked
