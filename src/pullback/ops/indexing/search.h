// Sorting and searching. NaN sorts after every number, and indices are int64.
#pragma once

#include <cstdint>
#include <optional>

#include "pullback/graph/array.h"

namespace pullback {

// Stable in both directions: equal elements keep their order, and their own derivatives.
Array sort(const Array& x, int axis = -1, bool descending = false);
Array argsort(const Array& x, int axis = -1, bool descending = false);

// The first place of the extreme element, or of a NaN. Without an axis, in the flattened array.
Array argmax(const Array& x, std::optional<int> axis = std::nullopt, bool keepdims = false);
Array argmin(const Array& x, std::optional<int> axis = std::nullopt, bool keepdims = false);

enum class Side : std::uint8_t { left, right };

// For each value, how many elements of the ascending vector are below it, or with `Side::right`,
// not above it.
Array searchsorted(const Array& sorted, const Array& values, Side side = Side::left);

// The sizes of the remaining results depend on the data. They work under `jit`, but not on an array
// that differs between the members of a `vmap`.

// The places of the elements that are not zero: in the flattened array; as a vector for each axis;
// as a row for each element.
Array flatnonzero(const Array& x);
Arrays nonzero(const Array& x);
Array argwhere(const Array& x);

// Each NaN counts as distinct, as the standard has it.
struct Unique {
  Array values;           // Ascending. Each has the derivative of its first occurrence.
  Array indices;          // Of the first occurrences, in the flattened array.
  Array inverse_indices;  // With the shape of `x`: values[inverse_indices] is `x`.
  Array counts;
};

Unique unique_all(const Array& x, bool equal_nan = false);
Array unique_values(const Array& x, bool equal_nan = false);

}  // namespace pullback
