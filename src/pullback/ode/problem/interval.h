// Bounds on a function of time, and on its slope, over a span of times.
//
// Bounds are not rounded outward. A crossing that this could hide is no deeper than a rounding
// error.
#pragma once

#include <limits>

#include "pullback/graph/scalar_program.h"

namespace pullback::detail::integration {

// NaN bounds stand for a function that is NaN throughout. A bool is 0 or 1.
struct Interval {
  double low = 0;
  double high = 0;

  [[nodiscard]] bool is_point() const { return low == high; }
};

inline constexpr Interval all_numbers{-std::numeric_limits<double>::infinity(),
                                      std::numeric_limits<double>::infinity()};

struct Enclosure {
  Interval value;
  Interval slope;
};

// Whether `enclose` knows the primitive.
bool can_enclose(Primitive primitive);

// Bounds on the result of a step that is neither a load nor a literal, from those on its operands.
Enclosure enclose(const ScalarProgram::Step& step, const Enclosure& a, const Enclosure& b,
                  const Enclosure& c);

}  // namespace pullback::detail::integration
