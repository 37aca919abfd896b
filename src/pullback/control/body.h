// What branches, loops and checkpoints share: staging a piece of code, and transforming its graph.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "pullback/core/lazy.h"
#include "pullback/graph/stage.h"
#include "pullback/runtime/plan.h"

namespace pullback::detail {

// A graph that an operation holds. It is compiled when it first runs.
class Body {
 public:
  explicit Body(Graph graph);

  [[nodiscard]] const Graph& graph() const { return graph_; }
  [[nodiscard]] const Plan& plan() const;
  // Those of an operation that runs the graph.
  [[nodiscard]] const OpTraits& traits() const { return traits_; }

 private:
  Graph graph_;
  OpTraits traits_;
  Lazy<Plan> plan_;
};

// The traits of an operation that may also run one of the traits `held`.
OpTraits also_running(OpTraits holder, const OpTraits& held);

// Records all that `f` does with traced values, and runs none of it.
Staged defer(std::string_view caller, FunctionRef<Arrays()> f);

// The graph with a last output that means nothing if it has none: an operation needs one, and the
// graph may hold checks.
Graph with_an_output(Graph graph);

// Does what was deferred.
inline Arrays resume(const Staged& staged) { return replay(staged.graph, staged.captures); }

// The outputs of the graph, and their tangents. Undefined is zero, on both sides.
std::pair<Arrays, Arrays> push_through(const Graph& graph, const Arrays& inputs,
                                       const Arrays& tangents);

// The outputs of the graph, and the cotangents of its `wanted` inputs.
std::pair<Arrays, Cotangents> pull_through(const Graph& graph, const Arrays& inputs,
                                           const Cotangents& cotangents, const Flags& wanted);

// The tangents that have a flag, as zeros where they are undefined.
Arrays filled_tangents(const Arrays& tangents, const Arrays& primals, const Flags& flags);

// `x` as a bool scalar, or a ShapeError that begins with `what`.
Array to_predicate(const std::string& what, const Array& x);

}  // namespace pullback::detail
