#pragma once

#include "pullback/graph/array.h"

namespace pullback::detail {

// Whether `x` was recorded as a reshape of its node's first input.
bool is_reshaped(const Array& x);

}  // namespace pullback::detail
