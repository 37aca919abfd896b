// Maps from unbounded coordinates onto the values that a parameter may take.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "pullback/infer/sample.h"

namespace pullback::infer::detail {

struct Charted {
  Array value;
  Array log_jacobian = 0.0;  // Up to a constant, and summed over any batch.
};

struct Coordinate {
  // The element of the parameter that it moves most directly.
  std::int64_t element = 0;
  // Whether far out it is a logarithm, as of the distance to a bound. It then has no units.
  bool is_logarithmic = false;
};

struct Chart {
  std::vector<Coordinate> coordinates;
  // From float64 coordinates along the last axis. The axes before it come first in the value.
  std::function<Charted(const Array&)> apply;
  // From a float64 value. On the edge of the support a coordinate is infinite, or NaN.
  std::function<Array(const Array&)> invert;
};

Chart box_chart(const Dims& dims, const Interval& box);
// Raises ShapeError unless `dims` can hold the form.
Chart form_chart(const Dims& dims, Form form);

// The axes of `u` but the last, and then `dims`.
Shape batch_of(const Array& u, const Dims& dims);

}  // namespace pullback::infer::detail
