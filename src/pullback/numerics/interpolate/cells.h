#pragma once

#include "pullback/graph/array.h"

namespace pullback::interpolate::detail {

// The entries of a table at the places along its leading axes, which are in range. Each of `places`
// has a first axis of its own, and then the axes of the points. The result has all those first
// axes, then the points', then an entry's. With fewer points than rows, the table's cotangent is
// slices.
Array take_cells(const Array& table, const Arrays& places);

}  // namespace pullback::interpolate::detail
