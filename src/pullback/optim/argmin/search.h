// The search for a minimum as an operation.
#pragma once

#include "pullback/optim/argmin/descent.h"

namespace pullback::detail::descent {

// After a failure, x is the start and the Hessian is the identity, so that rules stay finite.
struct Outcome {
  Array status;
  Array culprit;  // The unknown that a failure concerns most,
  Array place;    // and where the search left it.
  Array x;
  Array hessian;
  Array token;  // Of the Hessian's factors. They exist only if `wants_factors`.
};

// `inputs` are those of the objective's graph, and constants to every derivative.
Outcome search(std::shared_ptr<const Objective> objective, const Arrays& inputs,
               bool wants_factors);

}  // namespace pullback::detail::descent
