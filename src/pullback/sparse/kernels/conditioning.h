// How far the factors of a matrix can be trusted, in terms that no change of units alters.
#pragma once

#include "pullback/core/function_ref.h"
#include "pullback/sparse/kernels/ordering.h"

namespace pullback::sparse::detail {

struct System {
  const Pattern& pattern;
  const double* values;
  FunctionRef<void(double* x, bool transposed)> solve;  // In place.
};

// Solves in place, and improves x until each equation holds to the rounding of its own terms.
void solve_refining(const System& system, double* x, bool transposed);

// An unknown that the matrix leaves open if its entries are known to this relative accuracy, or -1.
Index undetermined_unknown(const System& system, double accuracy);

}  // namespace pullback::sparse::detail
