#pragma once

#include <cmath>

namespace pullback::detail {

// Whether a constant is written into machine code. Small integers and halves are, so that `x ** 2`
// folds; other numbers are arguments, so that a closure with new numbers compiles nothing.
inline bool stays_literal(double value) {
  return !std::isfinite(value) || (std::abs(value) <= 4 && 2 * value == std::trunc(2 * value));
}

}  // namespace pullback::detail
