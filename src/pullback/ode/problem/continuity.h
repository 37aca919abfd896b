#pragma once

#include "pullback/graph/graph.h"

namespace pullback::detail::integration {

// Whether everything that reads the result of `comparison` is a `where` or a product that is
// continuous where that result changes, as in where(x > 0, x, 0.1 x) or x (x > 0). False if in
// doubt.
bool makes_only_kinks(const Graph& graph, const Instruction& comparison);

}  // namespace pullback::detail::integration
