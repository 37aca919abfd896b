// Arrays that are stored as slices, as the gradient of a table that was only gathered from is.
#pragma once

#include <optional>

#include "pullback/core/slices.h"
#include "pullback/graph/array.h"

namespace pullback::sparse {

// An array that is zero but for `values` at `indices` along `axis`.
struct Slices {
  int axis = 0;
  Array indices;
  Array values;
};

// How `x` is stored, with the indices sorted and unique, or nothing if it is dense. Raises
// TraceError for a traced array.
std::optional<Slices> slices(const Array& x);

// The array of length `size` along the axis that the slices stand for. Indices that repeat add up.
Array from_slices(const Slices& slices, const Size& size);

}  // namespace pullback::sparse
