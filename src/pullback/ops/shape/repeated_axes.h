// The axes along which an array is known to be a broadcast.
#pragma once

#include "pullback/graph/op.h"

namespace pullback::detail {

// A flag for each axis. One of size 1 repeats nothing.
Flags repeated_axes(const Array& x);

// `x` without `axes`, which are among those that it repeats.
Array without_repeats(const Array& x, const Flags& axes);

// The inverse: `x`, repeated along the `axes` of `shape`.
Array with_repeats(const Array& x, const Flags& axes, const Shape& shape);

}  // namespace pullback::detail
