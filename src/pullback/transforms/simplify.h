#pragma once

#include "pullback/graph/graph.h"

namespace pullback::detail {

// The same function for less work: gathers move upstream, equal operations merge, operations
// apply their own shortcuts, and what nothing reads is dropped. Checks stay. The result is for
// running, never for differentiating: it has lost the operations that only carry a derivative.
Graph simplify(const Graph& graph);

}  // namespace pullback::detail
