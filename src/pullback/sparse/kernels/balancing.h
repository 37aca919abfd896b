// Units for rows and columns in which entries can be compared by size, as pivoting does.
#pragma once

#include <vector>

#include "pullback/sparse/kernels/ordering.h"

namespace pullback::sparse::detail {

// Exponents of two, so scaling changes no digit.
struct Balance {
  std::vector<int> rows;
  std::vector<int> columns;
};

// It brings the largest entry of each row and column near 1. Entry k is values[k * stride], and
// must be finite.
Balance balance(const Pattern& pattern, const double* values, Index stride);

}  // namespace pullback::sparse::detail
