// The search for a minimum as an operation.
#pragma once

#include <cmath>

#include "pullback/optim/argmin/descent.h"

namespace pullback::detail::descent {

// After a failure, x is the start and the Hessian is the identity, so that rules stay finite.
struct Outcome {
  Array status;
  Array culprit;  // The unknown that a failure concerns most,
  Array place;    // and where the search left it. If `rough`, the size of the error.
  Array x;
  Array hessian;
  Array token;  // Of the Hessian's factors. They exist only if they are needed.
};

// What a caller needs of the Hessian.
struct Needs {
  bool factors = false;
  bool determinant = false;  // Or its inverse. The status is `rough` if rounding spoils them.
};

// The error that rounding may leave in the logarithm of an integral over so many effects: half the
// digits of each one's part, and at least 1e-6 in float64.
template <class Number>
Number tolerance_of_integral(const Number& effects, double epsilon) {
  return std::sqrt(epsilon) * (effects + 64);
}

// `inputs` are those of the objective's graph, and constants to every derivative.
Outcome search(std::shared_ptr<const Objective> objective, const Arrays& inputs, Needs needs);

}  // namespace pullback::detail::descent
