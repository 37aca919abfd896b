// A function that is defined piece by piece.
#pragma once

#include <functional>
#include <vector>

#include "pullback/graph/array.h"

namespace pullback {

// From the elements of a piece, as a vector, to a value for each or one for all.
using PieceFunction = std::function<Array(const Array&)>;

// An array like `x`, which piece k fills where condition k holds. A later one wins. A piece beyond
// the conditions is for where none holds, and without it those elements are 0.
//
// A piece is given only its own elements, so it may rely on their range, and their number depends
// on the data. Under `vmap` a condition may differ between the members if its piece works element
// by element, or if `x` is a scalar.
Array piecewise(const Array& x, const Arrays& conditions, const std::vector<PieceFunction>& pieces);

}  // namespace pullback
