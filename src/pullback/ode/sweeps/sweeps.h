// Derivatives of a solve along its recorded paths, one for each member.
#pragma once

#include <vector>

#include "pullback/ode/sweeps/exchange.h"
#include "pullback/ode/sweeps/walk.h"

namespace pullback::detail::integration {

using Paths = std::vector<const Path*>;

// Solves the call's differentiated system.
void sweep_forward(const Call& call, const Paths& paths, const Results& results);

// The transpose of the derivative of `sweep_forward`.
void sweep_back(const Call& call, const Paths& paths, const Exchange& exchange);

}  // namespace pullback::detail::integration
