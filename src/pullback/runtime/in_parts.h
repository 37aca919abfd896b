// Steps of some microseconds cannot share the cores one at a time: handing each over, and moving
// its numbers between caches, costs as much as it saves. So a thread takes some rows of a batch
// through all the steps that treat the rows apart.
#pragma once

#include "pullback/graph/graph.h"

namespace pullback::detail {

// The simplified `graph` with that work, if it pays, as one instruction. It is only for running.
Graph with_rows_in_parts(const Graph& graph);

}  // namespace pullback::detail
