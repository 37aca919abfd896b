// Sorts the nodes of an acyclic graph into levels, such that those of one level can run together.
#pragma once

#include <vector>

namespace pullback::detail::compiler {

// `from` is the earlier node. `to` must be at least `gap` levels later.
struct Edge {
  int from = 0;
  int to = 0;
  int gap = 0;
};

// Nodes that are `early`, or that nothing follows, get the first level that they can. The others
// get the last, so that a value is computed where it is used, and not stored until then. The edges
// are in the order of `to`.
std::vector<int> levels_of(const std::vector<Edge>& edges, const std::vector<bool>& early);

// For each item, the first of those that edges within its level join it to.
std::vector<int> leaders_of(const std::vector<Edge>& edges, const std::vector<int>& levels);

}  // namespace pullback::detail::compiler
