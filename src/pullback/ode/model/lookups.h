// Rewrites of the look-ups that a solve's functions make in tables.
#pragma once

#include <optional>

#include "pullback/graph/stage.h"

namespace pullback::detail::integration {

// A look-up whose table and index are both captured, as `doses[day]` is, stays inside a traced
// function because its check may fail. This leaves the check there, and makes the look-up outside,
// at an index that is clamped. The solve then has the element as its parameter, and not the table,
// whose cotangent stays slices. `arguments` are those that `staged` was traced on.
Staged with_lookups_outside(Staged staged, const ArrayTypes& arguments);

// The graph with a masked sum, which unrolls, for each look-up at an index that is not a constant.
// None if it has no such look-up.
std::optional<Graph> with_masked_lookups(const Graph& graph);

}  // namespace pullback::detail::integration
