#pragma once

#include "pullback/linalg/kernels/small.h"

namespace pullback::linalg::detail {

// out = exp(a), or if `direction` is not empty, the derivative of exp at `a` in that direction.
// NaN if `a` is not finite, but a zero direction gives zero.
void exponential(Matrix<double> a, Matrix<double> direction, Matrix<double> out);

}  // namespace pullback::linalg::detail
