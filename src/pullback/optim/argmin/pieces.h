#pragma once

#include "pullback/graph/graph.h"

namespace pullback::detail::descent {

// Whether the curvature in the first input may jump. The graph must be expanded.
bool has_pieces(const Graph& graph);

}  // namespace pullback::detail::descent
