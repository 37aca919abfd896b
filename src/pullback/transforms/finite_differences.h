// Finite differences along one line, at whatever step resolves the function there.
#pragma once

#include <functional>
#include <limits>
#include <vector>

namespace pullback::detail {

// The slope of a sum of terms.
struct Difference {
  double slope = std::numeric_limits<double>::quiet_NaN();
  double magnitude = 0;  // The sum of the sizes of the terms' slopes.
  double error = std::numeric_limits<double>::infinity();
};

struct Line {
  // The terms at a step from the point. A step of 1 moves the arguments by about their own size.
  std::function<std::vector<double>(double)> terms;
  std::vector<double> centre;  // The terms at the point.
  double epsilon = 0;          // Their rounding unit.
  double jitter = 0;           // What rounding the arguments does to the sum.
  double reach = 0;            // Longer steps are taken only while the terms hardly change.
};

// The difference by which to judge the slope `claimed`, to the relative tolerance `rtol`.
Difference difference_for(const Line& line, double claimed, double rtol);

// How one term varies around the point. Both are 0 if it is zero there, or not finite.
struct Variation {
  double scale = 0;  // Beside this, its slope is not large and its noise is small.
  double noise = 0;
};

std::vector<Variation> variations(const Line& line);

}  // namespace pullback::detail
