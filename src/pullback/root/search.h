// The searches for a root. A step of the first two evaluates the equations once and has no branch,
// so that the members of a batch run side by side on lanes.
#pragma once

#include <cstdint>

#include "pullback/root/iterate.h"
#include "pullback/root/status.h"
#include "pullback/root/tolerances.h"

namespace pullback::detail::newton {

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
  Array culprit =
      {};  // An unknown that a singular Jacobian leaves open, or -1. It may be undefined.
};

Outcome damped_newton(const Problem& problem);
// For one unknown and both bounds.
Outcome bracketed_newton(const Problem& problem);
// For equations that have a pattern.
Outcome sparse_newton(const Problem& problem);

}  // namespace pullback::detail::newton
