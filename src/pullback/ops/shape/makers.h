// How a traced array was made, for the passes that look back from it.
#pragma once

#include "pullback/graph/array.h"

namespace pullback::detail {

// Whether `x` was recorded as a reshape of its node's first input.
bool is_reshaped(const Array& x);

// The parts, if `x` was recorded as their join along this axis from the end. Otherwise empty.
Arrays parts_joined_in(const Array& x, int axis);

}  // namespace pullback::detail
