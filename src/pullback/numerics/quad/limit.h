// The value of a function at a place where its formula is 0 / 0.
#pragma once

#include <optional>
#include <vector>

#include "pullback/core/function_ref.h"
#include "pullback/numerics/quad/adaptive.h"

namespace pullback::detail::quadrature {

// The limit of each element of `f` at `x`, from above, or else from below. `f` raises SolveError
// where it is not defined. Nothing if an element diverges, or is lost in rounding before it
// settles.
std::optional<std::vector<double>> limit_at(double x, FunctionRef<std::vector<double>(double)> f,
                                            const Tolerances& tolerances);

}  // namespace pullback::detail::quadrature
