#pragma once

#include "pullback/graph/array.h"

namespace pullback::detail {

// The x with lower[k] x[k - 1] + diagonal[k] x[k] + upper[k] x[k + 1] = right[k] along the last
// axis. All four have one type. There is no pivoting, which the equations of splines do not need.
Array solve_tridiagonal(const Array& lower, const Array& diagonal, const Array& upper,
                        const Array& right);

}  // namespace pullback::detail
