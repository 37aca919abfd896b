// A sum of two parts whose slopes may cancel.
//
// As the scale s of a prior goes to zero, the slope of f grows as n / s and that of the determinant
// as -n / s, while their sum goes to zero. What is left of it in the end is rounding, which grows
// without bound. A sum that is below the rounding of its two parts is therefore taken to be zero.
#pragma once

#include <utility>

#include "pullback/graph/array.h"

namespace pullback::detail {

// a + b, or 0. So too for its tangents.
Array cancelling_sum(const Array& a, const Array& b);

// Its transpose: the arrays for each of the two parts, whose cotangents are added in that way.
std::pair<Arrays, Arrays> forked(const Arrays& arrays);

}  // namespace pullback::detail
