// Solves whose accuracy does not depend on the units of the equations or of the unknowns.
//
// Partial pivoting compares rows, so with rows in different units it can take rounding error for a
// pivot. Such a matrix has its rows scaled first. No scaling suits every right-hand side, so its
// solutions are also refined, which makes them stable element by element (Skeel 1980).
#pragma once

#include "pullback/linalg/kernels/small_lu.h"
#include "pullback/linalg/kernels/tools.h"
#include "pullback/linalg/kernels/wide.h"

namespace pullback::linalg::detail::small {

// Whether the elements of a column lie within a factor of 32.
template <class V>
auto is_even(Matrix<V> x) {
  V least = x(0, 0);
  V most = x(0, 0);
  for (Index i = 1; i < x.rows; ++i) {
    least = select(x(i, 0) < least, x(i, 0), least);
    most = select(most < x(i, 0), x(i, 0), most);
  }
  return most <= constant_like(least, 32) * least;
}

// Fills the column `scales` with a factor for each row of a matrix with these `magnitudes`. They
// are ones if its rows have sums of one size, and its columns too. Otherwise they come from
// Sinkhorn's iteration, which divides the rows and the columns by their sums in turn.
template <class Tools, class V>
void find_row_scales(Matrix<V> magnitudes, Matrix<V> scales) {
  const Index n = magnitudes.rows;
  const V zero = constant_like(magnitudes(0, 0), 0);
  const V one = constant_like(zero, 1);
  typename Tools::Column rows(n, 1);
  typename Tools::Column columns(n, 1);
  rows(0, 0) = columns(0, 0) = zero;  // The compiler cannot tell that no matrix here is empty.
  for_each_element(scales, [&](Index i, Index) { scales(i, 0) = one; });
  Tools::multiply(magnitudes, scales, rows);
  Tools::multiply(magnitudes.transposed(), scales, columns);
  auto is_wanted = select(is_even<V>(rows) & is_even<V>(columns), zero, one) == one;
  if (!may_hold(is_wanted)) {
    return;
  }
  const auto invert = [&](Matrix<V> x) {
    for_each_element(x, [&](Index i, Index) { x(i, 0) = one / x(i, 0); });
  };
  invert(rows);
  for (int pass = 0; pass < 2; ++pass) {
    Tools::multiply(magnitudes.transposed(), rows, columns);
    invert(columns);
    Tools::multiply(magnitudes, columns, rows);
    invert(rows);
  }
  for (Index i = 0; i < n; ++i) {
    is_wanted = is_wanted & (zero < rows(i, 0)) & (rows(i, 0) < constant_like(zero, infinity));
  }
  for_each_element(scales,
                   [&](Index i, Index) { scales(i, 0) = select(is_wanted, rows(i, 0), one); });
}

// Where any of the scales is not 1.
template <class V>
auto is_scaled(Matrix<V> scales) {
  const V one = constant_like(scales(0, 0), 1);
  auto found = scales(0, 0) != one;
  for (Index i = 1; i < scales.rows; ++i) {
    found = found | (scales(i, 0) != one);
  }
  return found;
}

template <class V>
void scale_rows(Matrix<V> scales, Matrix<V> x) {
  if (may_hold(is_scaled(scales))) {
    for_each_element(x.transposed(), [&](Index j, Index i) { x(i, j) = scales(i, 0) * x(i, j); });
  }
}

// The factors of diag(scales) a.
template <class Tools, class V>
struct ScaledLu {
  // b = a^-1 b or a^-T b.
  void solve(bool transposed, Matrix<V> b) const {
    if (!transposed) {
      scale_rows(scales, b);
    }
    // Through a pointer it would not be inlined, and so not compiled for the width of the lanes.
    lu_solve(packed, swaps, transposed, b, [](auto... operands) { Tools::solve(operands...); });
    if (transposed) {
      scale_rows(scales, b);
    }
  }

  // The same, and refined if the rows are scaled.
  void solve_refining(bool transposed, Matrix<V> x) const {
    const auto is_wanted = is_scaled(scales);
    if (!may_hold(is_wanted)) {
      solve(transposed, x);
      return;
    }
    typename Tools::Room b(x.rows, x.columns);
    typename Tools::Room rest(x.rows, x.columns);
    const V zero = constant_like(x(0, 0), 0);
    const V half_the_digits = constant_like(zero, std::sqrt(epsilon(dtype_like(zero))));
    Tools::copy(x, b);
    solve(transposed, x);
    for (int pass = 0; pass < Tools::most_refinements; ++pass) {
      Tools::multiply(transposed ? a.transposed() : a, x, rest);
      for_each_element(x.transposed(),
                       [&](Index j, Index i) { rest(i, j) = b(i, j) - rest(i, j); });
      solve(transposed, rest);
      auto was_far = zero < zero;
      for_each_element(x.transposed(), [&](Index j, Index i) {
        const V size = abs(rest(i, j));
        if constexpr (Tools::most_refinements > 1) {
          was_far = was_far | (half_the_digits * abs(x(i, j)) < size);
        }
        x(i, j) = select(is_wanted & (size < constant_like(zero, infinity)), x(i, j) + rest(i, j),
                         x(i, j));
      });
      if (!may_hold(was_far)) {
        return;
      }
    }
  }

  Matrix<V> a;
  Matrix<V> packed;
  Matrix<V> swaps;
  Matrix<V> scales;  // A column.
};

}  // namespace pullback::linalg::detail::small
