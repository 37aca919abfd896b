#pragma once

#include <optional>
#include <vector>

#include "pullback/graph/graph.h"
#include "pullback/transforms/derivatives.h"

namespace pullback {

// For each argument or result, its mapped axis, or none if the members share it. A single entry
// applies to all.
using MappedAxes = std::vector<std::optional<int>>;

// `f` applied to every member of a batch at once.
Function vmap(Function f, MappedAxes in_axes = {0}, MappedAxes out_axes = {0});

namespace detail {

struct Batched {
  Arrays arrays;
  Flags batched;  // Which of them have the members along their first axis.
};

// `replay` for a batch.
Batched replay_batched(const Graph& graph, const Batched& inputs, const Size& members);

// The two halves of `vmap`: calling `f` on the members, and placing their axis in the results.
Batched map_members(ArraysFunction f, const Arrays& args, const MappedAxes& in_axes, Size& members);
Arrays place_members(const Batched& results, const MappedAxes& out_axes, const Size& members);

}  // namespace detail
}  // namespace pullback
