// Orders of a square pattern's rows and columns that make it cheap to factor.
#pragma once

#include <vector>

#include "pullback/core/matrix.h"
#include "pullback/sparse/pattern.h"

namespace pullback::sparse::detail {

using pullback::detail::Index;
using Numbers = Pattern::Numbers;

// The unknowns in an order of elimination that makes little fill: Eigen's approximate minimum
// degree (Amestoy, Davis and Duff, 1996). The pattern must be symmetric, with its whole diagonal.
Numbers minimum_degree_order(const Pattern& pattern);

// For each column, a row of its own that has an entry there: the diagonal one, where that can be.
// If some get -1, the matrix is singular whatever its values.
Numbers match_rows(const Pattern& pattern);

// The place of each index in `order`.
Numbers inverted(const Numbers& order);

}  // namespace pullback::sparse::detail
