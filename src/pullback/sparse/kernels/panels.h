// The dense work on one front. All blocks are column-major, or the transposes of such.
#pragma once

#include "pullback/sparse/kernels/fronts.h"

namespace pullback::sparse::detail {

// c += alpha a b, for a column-major `c`.
void add_product(double alpha, Block a, Block b, Block c);

// Eliminates the panel's own columns with no exchange of rows, and subtracts them from `square`.
// Afterwards the front is L D U with unit triangles. `lower` has D and L, and `upper` has U^T.
// Each element of `growth`, one for each row, becomes the sum of |l d u| on that row's diagonal.
void eliminate(Block lower, Block upper, Block square, double* growth);

// The same for a symmetric front, from and to lower triangles. Returns the first column whose pivot
// is not positive, or -1.
Index eliminate_symmetric(Block lower, Block square);

// For the unit lower triangle that the panel begins, and an `x` with an element for each row:
// x = L^-1 x, and x = L^-T x.
void substitute(Block panel, double* x);
void substitute_transposed(Block panel, double* x);

}  // namespace pullback::sparse::detail
