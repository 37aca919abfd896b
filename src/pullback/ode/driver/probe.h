#pragma once

#include "pullback/ode/problem/call.h"

namespace pullback::detail::integration {

// Adds to the call's terms a tangent of its `sources` for each of `order` differentiations, and
// returns that derivative. Each element changes in proportion to itself, by a fixed pseudo-random
// factor, so that a member's probe depends on its own inputs alone.
Derivative add_probe(Call& call, int order, const Flags& sources);

}  // namespace pullback::detail::integration
