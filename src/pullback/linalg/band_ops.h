// The operations behind banded and Toeplitz systems. None forms a dense matrix, and only a failed
// derivative raises. Their operands have one batch shape, and are all real or all complex.
#pragma once

#include "pullback/linalg/field_op.h"
#include "pullback/linalg/kernels/band.h"

namespace pullback::linalg::detail {

// How an n by n matrix is stored, with a diagonal in each row and the highest first.
struct BandLayout {
  enum class Kind : std::uint8_t {
    general,   // LAPACK's storage, with `above` rows before the main diagonal.
    lower,     // The same for a triangle: the main diagonal is the first row,
    upper,     // or the last.
    toeplitz,  // One column of 2n numbers, of which the first is unused.
  };

  Kind kind = Kind::general;
  Index above = 0;

  template <class N>
  [[nodiscard]] small::Band<N> view(Matrix<N> stored) const {
    if (kind == Kind::toeplitz) {
      stored.columns = stored.rows / 2;
      stored.column_stride = 0;
      return small::Band<N>::of_diagonals(stored, stored.columns);
    }
    return small::Band<N>::of_diagonals(stored, kind == Kind::upper ? stored.rows - 1 : above);
  }

  // Of a triangle, or of its transpose: whichever is the lower one.
  template <class N>
  [[nodiscard]] small::Band<N> lower_view(Matrix<N> stored) const {
    return kind == Kind::upper ? view(stored).flipped() : view(stored);
  }
};

std::string to_text(const BandLayout& layout);

// a b, in which zero wins as in `chain`.
template <class N>
N zero_wins(const N& a, const N& b) {
  return small::magnitude(a) == 0 || small::magnitude(b) == 0 ? N{} : a * b;
}

struct BandSystem {
  BandLayout layout;
  // That of the user's matrix, which sets the tolerances. The arrays are in double precision.
  DType precision = DType::float64;
  Array matrix;
  // Of a general matrix: the first two results of `band_lu`.
  Arrays factors;
};

// The packed factors, the swaps, and a row of faults: 1 at the first zero pivot, or else -1 if the
// matrix is singular to rounding. All are constants to every derivative.
Arrays band_lu(const BandSystem& system);

// x with a x = b or a^T x = b, and a row that is 1 for each column that was not found although all
// is finite. Such a column is NaN.
Arrays band_solve(const BandSystem& system, const Array& b, bool transposed = false);

// The factor of the Hermitian matrix that has this triangle. A bad pivot is NaN.
Array band_cholesky(BandLayout layout, const Array& a);
// A 1 by 1 matrix: 1 if the product of such a factor is singular to rounding, and otherwise 0.
Array band_product_is_singular(const BandSystem& factor);

}  // namespace pullback::linalg::detail
