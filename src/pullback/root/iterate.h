#pragma once

#include "pullback/graph/graph.h"

namespace pullback::detail {

// Applies `step` to `state` while its first array, an int64 scalar, is 0. That must end within
// `max_steps`, and nothing may be differentiated. `step` is traced once, and must keep the types.
//
// Unlike `while_loop`, under `vmap` it runs the members on lanes, each pack for as long as its own
// slowest needs; and inside a right-hand side it is a loop in the same machine code.
Arrays iterate(ArraysFunction step, const Arrays& state, std::int64_t max_steps);

}  // namespace pullback::detail
