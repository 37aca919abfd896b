// Leaving out the work that nothing reads, inside branches and loops too.
#pragma once

#include "pullback/graph/graph.h"

namespace pullback::detail {

// A flag for each value: whether a check or one of the `needed` outputs depends on it.
Flags live_values(const Graph& graph, const Flags& needed);

// `replay` of what is `live`. Other inputs may be undefined, and other outputs may come out so.
// `apply` is in charge of the instructions that stay as they are.
Arrays replay_live(const Graph& graph, const Flags& live, const Arrays& inputs,
                   FunctionRef<Arrays(const OpPtr&, Arrays)> apply);

// The `needed` outputs alone.
Arrays replay_needed(const Graph& graph, const Flags& needed, const Arrays& inputs);

}  // namespace pullback::detail
