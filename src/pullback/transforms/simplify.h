#pragma once

#include "pullback/graph/graph.h"

namespace pullback::detail {

// The same function for less work: gathers move upstream, equal operations merge, so do loops that
// repeat each other, operations apply their own shortcuts, an array is read before it is updated,
// and what nothing reads is dropped. Checks stay. The result is for running, never for
// differentiating: it has lost the operations that only carry a derivative.
Graph simplify(const Graph& graph);

}  // namespace pullback::detail
