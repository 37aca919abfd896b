#pragma once

#include <optional>

#include "pullback/graph/graph.h"

namespace pullback::detail {

// Runs a loop together with an earlier one whose steps it repeats, as the loop that stacks values
// for a reverse pass repeats the loop itself. Branches on one predicate are joined likewise.
// Declines if there is no such pair.
std::optional<Graph> join_loops(const Graph& graph);

}  // namespace pullback::detail
