// Factors of one complex matrix, which is column-major and not empty. Small ones are worked out
// element by element (see `small.h`), and larger ones by LAPACK on one thread.
#pragma once

#include <vector>

#include "pullback/linalg/kernels/band.h"
#include "pullback/linalg/kernels/small_lu.h"
#include "pullback/linalg/kernels/symmetry.h"

namespace pullback::linalg::detail {

struct ComplexLapack {
  using Numbers = Matrix<small::Complex<double>>;

  // As `small::band_cholesky` and `small::complex_lu`.
  static void cholesky(Numbers l);
  static void lu(Numbers a, Matrix<double> swaps);
  // `q` is thin or square, and `r` has min(m, n) rows of zeros. `a` is overwritten.
  static void qr(Numbers a, Numbers q, Numbers r);
  // b = t^-T b, for a triangle of `t` with a diagonal of ones.
  static void solve_transposed(Numbers t, bool lower, Numbers b);
};

namespace small {

// By the rules of `spoil_if_asymmetric`, but to rounding if there is an imaginary part.
template <class V>
auto is_hermitian(Matrix<Complex<V>> a, DType dtype) {
  std::vector<V> room(a.rows * (a.rows + 1));
  const auto sizes = Matrix<V>::row_major(room.data() + a.rows, a.rows, a.rows);
  const V zero = constant_like(a(0, 0).re, 0);
  V imaginary = zero;
  for_each_element(a, [&](Index j, Index i) {
    sizes(j, i) = magnitude(a(i, j));
    imaginary = imaginary + abs(a(i, j).im);
  });
  const V tolerance = select(imaginary == zero, constant_like(zero, asymmetry_tolerance(dtype)),
                             constant_like(zero, hermitian_tolerance(dtype)));
  auto holds = sizes(0, 0) == sizes(0, 0);
  for (Index i = 0; i < a.rows; ++i) {
    room[i] = sqrt(tolerance * sizes(i, i));
    for (Index j = 0; j <= i; ++j) {
      holds = holds & (magnitude(a(i, j) - conjugate(a(j, i))) <= room[i] * room[j]);
    }
  }
  const auto scale = [&](Index i, Index j) { return geometric_scale(sizes, i, j); };
  return holds & (as_number(is_half_given(sizes, dtype, scale), tolerance) < tolerance);
}

// As `lu`.
template <class V>
void complex_lu(Matrix<Complex<V>> a, Matrix<V> swaps) {
  const V zero = constant_like(a(0, 0).re, 0);
  for (Index j = 0; j < swaps.columns; ++j) {
    V largest = magnitude(a(j, j));
    swaps(0, j) = constant_like(zero, double(j));
    for (Index i = j + 1; i < a.rows; ++i) {
      const auto is_larger = largest < magnitude(a(i, j));
      largest = select(is_larger, magnitude(a(i, j)), largest);
      swaps(0, j) = select(is_larger, constant_like(zero, double(i)), swaps(0, j));
    }
    swap_rows(part_of(a, 0), j, swaps(0, j));
    swap_rows(part_of(a, 1), j, swaps(0, j));
    const Complex<V> pivot{select(largest == zero, constant_like(zero, 1), a(j, j).re), a(j, j).im};
    for (Index i = j + 1; i < a.rows; ++i) {
      a(i, j) = a(i, j) / pivot;
      for (Index k = j + 1; k < a.columns; ++k) {
        a(i, k) = a(i, k) - a(i, j) * a(j, k);
      }
    }
  }
}

}  // namespace small
}  // namespace pullback::linalg::detail
