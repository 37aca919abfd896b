#pragma once

#include "pullback/ops/reduce/sampled.h"

namespace pullback::integrate {

using pullback::cumulative_trapezoid;
using pullback::trapezoid;

// A parabola over each pair of intervals. One that is left over takes the last three samples, and
// two samples make a trapezoid. `x` is their spacing if it is a scalar. Otherwise it is their
// places: a vector, or an array of the rank of `y`.
Array simpson(const Array& y, const Array& x = 1.0, int axis = -1);

}  // namespace pullback::integrate
