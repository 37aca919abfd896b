// Which values of a graph depend on which. A set of values is a flag for each.
#pragma once

#include <cstdint>

#include "pullback/graph/graph.h"

namespace pullback::detail {

enum class Through : std::uint8_t {
  values,
  derivatives,  // Only floating values count, and `stop_gradient` cuts the way.
};

// By value, the place of the instruction that makes it, or -1.
std::vector<int> makers_of(const Graph& graph);

Flags value_set(const Graph& graph, const ValueIds& ids);
// For each of `ids`, whether it is in `set`.
Flags among(const Flags& set, const ValueIds& ids);

// `sources`, and the values that depend on them.
Flags downstream(const Graph& graph, const ValueIds& sources, Through through = Through::values);

// `results`, and the values that they depend on. The search ends at those in `given`.
Flags upstream(const Graph& graph, const ValueIds& results, const Flags& given = {},
               Through through = Through::values);

// For each output, whether it has a derivative in the `active` inputs.
Flags active_outputs(const Graph& graph, const Flags& active);

// A value made by each instruction that must run even if nothing reads it.
ValueIds effects_of(const Graph& graph);

// The instructions that compute `outputs` from `inputs`, which may be any values of the graph.
// The result can be replayed or unrolled. Its ids are those of `graph`.
Graph extract(const Graph& graph, const ValueIds& inputs, const ValueIds& outputs);

// `extract` from the graph's own inputs, which also keeps the checks that `outputs` do not read.
Graph extract_with_effects(const Graph& graph, const ValueIds& outputs);

// For each input, whether it is an int64 scalar on which the size of some value depends.
Flags size_inputs(const Graph& graph);

}  // namespace pullback::detail
