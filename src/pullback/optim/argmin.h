// A local minimum, with the derivative of the solution and not of the search for it.
#pragma once

#include "pullback/transforms/derivatives.h"

namespace pullback::optim {

struct ArgminOptions {
  // Without it, a search that fails gives NaN. Masked by `where`, that adds nothing to a gradient.
  bool raises = true;
};

// Arrays like `x0` at which `f` has a local minimum, by Newton's method with a line search. `f` is
// traced, and the sparsity of its Hessian is found and used. The minimum is differentiable in
// whatever `f` captures.
//
// Raises RootError if there is none at which the Hessian is positive definite.
Arrays argmin(const ScalarFunction& f, const Arrays& x0, const ArgminOptions& options = {});

}  // namespace pullback::optim
