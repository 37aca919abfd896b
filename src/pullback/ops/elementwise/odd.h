// Odd functions that are written by sign and size, as sign(x) log1p(|x|) is. At 0 the sign jumps
// and the size has a kink, and their product is smooth.
#pragma once

#include "pullback/graph/array.h"

namespace pullback::detail {

// The traced formula of `size` with `x` in place of |x|. It is undefined if that has no such term,
// and in a solve, which finds the pieces itself.
Array without_abs(const Array& size, const Array& x);

}  // namespace pullback::detail
