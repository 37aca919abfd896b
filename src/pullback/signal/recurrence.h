#pragma once

#include "pullback/graph/array.h"

namespace pullback::detail {

// y[k] = x[k] - the sum over j of c[j] y[k - 1 - j], along the last axis and from rest. `c` is a
// vector. Both are float64 or complex128.
Array recurrence(const Array& c, const Array& x);

}  // namespace pullback::detail
