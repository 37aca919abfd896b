#pragma once

#include "pullback/graph/array.h"

namespace pullback::linalg {

// The matrix exponential, which is worked out in float64. NaN if `a` is not finite.
Array expm(const Array& a);

}  // namespace pullback::linalg
