// Functions given by samples. Both are differentiable in all their arguments. The values have one
// entry, of any shape, for each knot, and the result has one for each point.
#pragma once

#include "pullback/graph/array.h"

namespace pullback {

// Each is a scalar, or undefined.
struct InterpOptions {
  Array left;    // The value before the first knot, in place of the first value.
  Array right;   // The value after the last knot, in place of the last value.
  Array period;  // Makes the function periodic. The knots may then be in any order.
};

// Piecewise linear. The knots must not decrease; a repeated knot makes a jump. At a knot, the value
// and the slope are those on its right.
Array interp(const Array& x, const Array& knots, const Array& values,
             const InterpOptions& options = {});

// The not-a-knot cubic spline, which is SciPy's default: a line through two knots, and a parabola
// through three. The knots must increase. Beyond them, the first and last cubics go on.
Array cubic_spline(const Array& t, const Array& knots, const Array& values);

}  // namespace pullback
