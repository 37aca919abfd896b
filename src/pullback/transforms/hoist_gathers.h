#pragma once

#include <optional>

#include "pullback/graph/graph.h"

namespace pullback::detail {

// Moves gathers upstream through operations that work slice by slice, wherever nothing else reads
// their outputs, so that unread slices are never computed. Declines if there is nothing to move.
// Two gathers would trade places for ever, so one passes another only with `past_gathers`.
std::optional<Graph> hoist_gathers(const Graph& graph, bool past_gathers);

}  // namespace pullback::detail
