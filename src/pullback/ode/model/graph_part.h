// Parts of a graph that cost what they hold, however large the whole is.
#pragma once

#include <vector>

#include "pullback/graph/graph.h"

namespace pullback::detail::integration {

struct GraphPart {
  // `input` gives an input of the whole graph, by its position.
  [[nodiscard]] Arrays replay(FunctionRef<Array(int)> input) const;

  Graph graph;
  std::vector<int> inputs;  // The position of each of its inputs among those of the whole.
};

class GraphCutter {
 public:
  explicit GraphCutter(Graph graph = {});

  // The instructions that `outputs` need, and with `keep_effects` all the checks too.
  [[nodiscard]] GraphPart part(const ValueIds& outputs, bool keep_effects) const;
  [[nodiscard]] const Graph& whole() const { return graph_; }

 private:
  // One of the three is the position of a value's maker, and the others are -1.
  struct Origin {
    int input = -1;
    int constant = -1;
    int instruction = -1;
  };

  Graph graph_;
  std::vector<Origin> origins_;
  std::vector<int> effects_;
};

}  // namespace pullback::detail::integration
