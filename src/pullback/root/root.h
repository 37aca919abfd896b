// Solving f(x) = 0, with the derivative of the solution and not of the search for it.
#pragma once

#include <cstdint>
#include <optional>

#include "pullback/transforms/derivatives.h"

namespace pullback {

// Each end has one array, which applies to all unknowns, or one for each. They broadcast.
struct Bracket {
  Arrays lower;
  Arrays upper;
};

struct RootOptions {
  // For one unknown, f must change sign in it, and bisection guards Newton's method. For several,
  // it is a box that the search stays in.
  std::optional<Bracket> bracket = {};
  // The search ends with a step that rounding in f could cause, or else with one of at most
  // atol + rtol |x| in each unknown. That step is then taken.
  std::optional<double> rtol = {};
  std::optional<double> atol = {};
  // Each is one evaluation of f and its Jacobian.
  std::int64_t max_steps = 100;
  // Without it, a search that fails gives NaN. Masked by `where`, that adds nothing to a gradient.
  bool raises = true;
};

// Arrays like `x0` at which all the results of `f` are zero, by damped Newton. `f` is traced, and
// must give as many numbers as it takes. The root is differentiable in whatever `f` captures.
//
// Raises RootError if no root is found, or if the Jacobian is singular to the accuracy of `f`.
Arrays root(const Function& f, const Arrays& x0, const RootOptions& options = {});

}  // namespace pullback
