// The two searches for a root. A step evaluates the equations once and has no branch, so that the
// members of a batch run side by side on lanes.
#pragma once

#include <cstdint>

#include "pullback/root/iterate.h"
#include "pullback/root/tolerances.h"

namespace pullback::detail::newton {

// The values of an int64 scalar.
// NOLINTNEXTLINE(cppcoreguidelines-use-enum-class): they are used as numbers.
enum Status : std::uint8_t { searching, found, lost, singular, not_finite, same_sign, jumps };
static_assert(lost == out_of_steps);

struct Problem {
  const Equations& equations;
  Arrays parameters;
  Tolerances tolerances;
  // Vectors. The bounds may be undefined.
  Array x0;
  Array lower;
  Array upper;
};

struct Outcome {
  Array status;
  Array steps;
  Array x;
};

Outcome damped_newton(const Problem& problem);
// For one unknown and both bounds.
Outcome bracketed_newton(const Problem& problem);

}  // namespace pullback::detail::newton
