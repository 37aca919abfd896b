// Making the limits and the integrand functions of the same parameters.
//
// The integral of 1 / sqrt(cos(x) - cos(p)) up to p has infinite partial derivatives in the limit
// and in cos(p), which cancel. Reverse mode can only add them if it does so under the integral
// sign.
#pragma once

#include "pullback/graph/stage.h"

namespace pullback::detail::quadrature {

// One graph from the integrand's variable, to its results and then the `edges`. It repeats the
// small operations by which those and the integrand's captures come from values that they share.
Staged with_common_origins(const Staged& integrand, const Arrays& edges);

}  // namespace pullback::detail::quadrature
