// A very long graph, as from an unrolled Python loop, is cut into sections. Those repeat, so few
// are compiled, and the time and the memory that it takes stay in proportion to its length.
#pragma once

#include "pullback/graph/graph.h"

namespace pullback::detail {

struct Section {
  std::size_t graph = 0;  // Which of the distinct ones it runs.
  ValueIds inputs;
  ValueIds outputs;
};

struct Sections {
  std::vector<Graph> graphs;
  std::vector<Section> calls;
};

// No calls unless the graph is that long.
Sections cut_into_sections(const Graph& graph);

}  // namespace pullback::detail
