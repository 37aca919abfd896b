// Operations that hold graphs: branches, loops and checkpoints.
#pragma once

#include <string>

#include "pullback/graph/graph.h"

namespace pullback::detail {

class GraphOp : public Op {
 public:
  // `vjp`, from cotangents that may be slices.
  [[nodiscard]] virtual Cotangents pull_back(const Primal& primal, const Cotangents& cotangents,
                                             const Flags& wanted) const = 0;

  [[nodiscard]] Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                               const Flags& wanted) const final {
    return pull_back(primal, Cotangents(cotangents.begin(), cotangents.end()), wanted);
  }

  // The same outputs and derivatives from straight-line code: a branch as a `where` of both sides,
  // and a short loop step by step. An empty result declines.
  [[nodiscard]] virtual Arrays expand(const Arrays& inputs) const = 0;

  [[nodiscard]] virtual std::vector<const Graph*> graphs() const = 0;
  // Whether the results of a graph may become its inputs.
  [[nodiscard]] virtual bool repeats() const { return false; }

  // The graphs as they will run, for `explain`.
  [[nodiscard]] virtual std::string describe() const = 0;
};

// Whether the graph has an operation that holds graphs.
bool holds_graphs(const Graph& graph);

// The graph with every such operation expanded that can be, to any depth.
Graph expand_graphs(const Graph& graph);

// `lines`, each moved right by one level.
std::string indented(std::string_view lines);

}  // namespace pullback::detail
