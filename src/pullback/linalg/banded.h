// Systems whose matrix is given by its diagonals. Time and memory are linear in their size, and so
// are those of every derivative. `b` is as in `solve.h`, and all is worked out in double precision.
#pragma once

#include <cstdint>

#include "pullback/graph/array.h"

namespace pullback::linalg {

// The numbers of diagonals on each side of the main one.
struct Bandwidths {
  std::int64_t below = 0;
  std::int64_t above = 0;
};

// x with a x = b, where a[i, j] is ab[..., above + i - j, j]. The corners of `ab` that hold no
// element are not read. Raises LinAlgError if `a` is singular to rounding.
Array solve_banded(Bandwidths widths, const Array& ab, const Array& b);

// The factor U with U^H U = a, or L with L L^H = a if `lower`. `ab` holds that triangle of a
// Hermitian matrix, in the same way, and its unused corners are passed on. Raises LinAlgError
// unless `a` is positive definite.
Array cholesky_banded(const Array& ab, bool lower = false);

// x with a x = b, given that factor, or the triangle itself. Both raise LinAlgError if `a` is
// singular to rounding.
Array cho_solve_banded(const Array& factor, bool lower, const Array& b);
Array solveh_banded(const Array& ab, const Array& b, bool lower = false);

// x with toeplitz(c, r) x = b, in O(n^2) time and O(n) memory for each column. Raises LinAlgError
// if the matrix or one of its leading blocks is singular, or too nearly so for Levinson's
// recursion.
Array solve_toeplitz(const Array& c, const Array& r, const Array& b);

}  // namespace pullback::linalg
