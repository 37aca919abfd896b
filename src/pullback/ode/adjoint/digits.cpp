#include <algorithm>
#include <string>

#include "pullback/ode/adjoint/sweeps.h"

namespace pullback::detail::integration {

// The cotangent of a conserved total passes through the fast reactions that conserve it, as terms
// of the size of h / (their time scale) that must cancel. So do the tangents of `Adjoint::forward`,
// which moves one use of a rate at a time. A tangent that moves them all conserves the total.
bool keeps_its_digits(const Call& call, Index member, const Path& path) {
  // A gradient loses up to a hundred times what the linear systems do.
  constexpr double least_lost_digits = 5e-6;
  const double rtol = call.given[controls].of(member)[relative_tolerance];
  const bool keeps = path.lost_digits <= std::max(rtol, least_lost_digits);
  if (!keeps && call.raises(member)) {
    const std::string name = call.name_of(member);
    throw SolveError(call.model.caller, ": the gradient", name.empty() ? "" : " of ", name,
                     " would be lost to rounding, since the span is too long for the fastest ",
                     "exchange between states. Use pb.jacfwd with the default adjoint, or a ",
                     "shorter span.");
  }
  return keeps;
}

}  // namespace pullback::detail::integration
