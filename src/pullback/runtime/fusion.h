// Which instructions of a graph run together as one kernel, and in what order the groups run.
#pragma once

#include <vector>

#include "pullback/graph/graph.h"

namespace pullback::detail {

struct Region {
  // Positions in the graph, in order. Exactly one unless the region is fused.
  std::vector<int> instructions;
  // Elementwise operations on one shape, and sums of their results over its last `summed_axes`.
  bool fused = false;
  int summed_axes = 0;
};

std::vector<Region> find_regions(const Graph& graph);

}  // namespace pullback::detail
