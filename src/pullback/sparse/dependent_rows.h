// The rows of a square matrix that are combinations of its others.
#pragma once

#include "pullback/sparse/matrix.h"

namespace pullback::sparse::detail {

// Rows that share columns are examined together, as a dense block of at most this size. In a larger
// block, only a row of zeros counts as dependent.
inline constexpr std::int64_t largest_examined_block = 512;

struct DependentRows {
  Array is_dependent;
  // In each such row, float64 weights under which the matrix's rows add up to zero. They are
  // differentiable, among matrices of the same rank.
  Matrix combinations;
};

DependentRows dependent_rows(const Matrix& a);

// `a` itself if its values are traced.
Matrix without_known_zeros(const Matrix& a);

}  // namespace pullback::sparse::detail
