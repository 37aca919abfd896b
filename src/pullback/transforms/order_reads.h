#pragma once

#include "pullback/graph/graph.h"

namespace pullback::detail {

// Puts off an update until what else reads its array has run, so that it can be done in place. No
// check moves past another, and nothing moves ahead of a check.
Graph with_reads_first(Graph graph);

}  // namespace pullback::detail
