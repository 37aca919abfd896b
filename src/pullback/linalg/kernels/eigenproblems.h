// LAPACK's general and complex eigenproblems, of one finite matrix that is not empty. The results
// come with their shapes, and are filled in. Each function returns whether LAPACK converged.
#pragma once

#include "pullback/linalg/kernels/dense.h"

namespace pullback::linalg::detail::dense {

// Unit columns, and for each the row of the component that its phase makes real. Both may be empty.
struct AnchoredVectors {
  View columns;
  View anchors;
};

// In LAPACK's order and normalisation. `is_complex` chooses the routine, as in NumPy.
bool eig(const Dense& a, bool is_complex, View values, AnchoredVectors right, AnchoredVectors left);

// In these the anchor is positive, and is the largest component: the first, if some nearly tie.
bool eigh(const Dense& a, View values, AnchoredVectors vectors);
// A column of `u` that has a value takes its phase from `v`, and its anchor means nothing.
bool svd(const Dense& a, View values, AnchoredVectors u, AnchoredVectors v);

// The first of the `sizes` that is the largest but for rounding.
Index first_largest(const std::vector<double>& sizes);

}  // namespace pullback::linalg::detail::dense
