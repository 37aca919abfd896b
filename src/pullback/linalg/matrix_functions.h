// The principal square root and logarithm, which are worked out in float64. Their derivatives hold
// at repeated and defective eigenvalues.
//
// A real matrix has a real result, and raises LinAlgError if it has a negative eigenvalue. In a
// complex one such a value counts as lying above the axis. Both raise unless `a` is finite.
#pragma once

#include "pullback/graph/array.h"

namespace pullback::linalg {

// A singular matrix has a root unless its zero is defective, but differentiating that raises.
Array sqrtm(const Array& a);
// Raises if `a` is singular.
Array logm(const Array& a);

}  // namespace pullback::linalg
