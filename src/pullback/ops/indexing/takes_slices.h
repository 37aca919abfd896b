// For operations that hand their cotangents to code that sees arrays only.
#pragma once

#include "pullback/graph/op.h"

namespace pullback::detail {

// An operation that also derives from this gets a cotangent of slices as an array stored as slices,
// where others get it dense.
class TakesSlices {};

// The slices that `x` is known to be stored as, or else `x` itself.
Cotangent as_cotangent(const Array& x);

}  // namespace pullback::detail
