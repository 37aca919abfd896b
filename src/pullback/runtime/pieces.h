// A very long graph, as from an unrolled Python loop, is cut into pieces. Those repeat, so few are
// compiled, and the time and the memory that it takes stay in proportion to its length.
#pragma once

#include "pullback/graph/graph.h"

namespace pullback::detail {

struct Piece {
  std::size_t graph = 0;  // Which of the distinct ones it runs.
  ValueIds inputs;
  ValueIds outputs;
};

struct Pieces {
  std::vector<Graph> graphs;
  std::vector<Piece> calls;
};

// No calls unless the graph is that long.
Pieces cut_into_pieces(const Graph& graph);

}  // namespace pullback::detail
