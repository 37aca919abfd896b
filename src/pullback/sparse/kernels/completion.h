#pragma once

#include "pullback/core/matrix.h"

namespace pullback::sparse::detail {

// Adds to the zeros of `e` one element for each rank that the square `a` lacks, so that a + e is
// nonsingular. They lie in the rows that depend on the others. Eigen's L U with full pivoting finds
// those, after each row and column has been scaled to a largest element of 1.
void complete(pullback::detail::Matrix<double> a, pullback::detail::Matrix<double> e,
              double accuracy);

}  // namespace pullback::sparse::detail
