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
// Returns false if one stays far from that. A solution that is not finite is left as it is.
[[nodiscard]] bool solve_refining(const System& system, double* x, bool transposed);

struct Verdict {
  Index unknown = -1;  // One that is left open, or -1.
  // Whether it is these factors that fail to settle it, so that better ones might.
  bool blames_factors = false;
};

// Whether the matrix determines its unknowns, if its entries are known to this relative accuracy.
Verdict undetermined_unknown(const System& system, double accuracy);

}  // namespace pullback::sparse::detail
