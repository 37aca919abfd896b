// NumPy's indexing.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "pullback/graph/array.h"

namespace pullback {

// Python's `start:stop:step`.
struct Range {
  std::optional<Size> start;
  std::optional<Size> stop;
  std::int64_t step = 1;
};

struct NewAxis {};
struct Ellipsis {};

// An array gathers, so the cotangent is slices. A plain integer or a range does not.
using Index = std::variant<std::int64_t, Range, Array, NewAxis, Ellipsis>;
using Indices = std::vector<Index>;

// x[indices].
Array index(const Array& x, const Indices& indices);

}  // namespace pullback
