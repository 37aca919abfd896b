#include "pullback/control/body.h"

#include "pullback/graph/lists.h"
#include "pullback/graph/visible.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/transforms/tape.h"

namespace pullback::detail {
namespace {

Tape record(const Graph& graph, const Arrays& inputs, const Flags& active) {
  const Silence silence;
  return {"a derivative", [&](const Arrays& xs) { return replay(graph, xs); }, inputs, active,
          Tape::Role::body};
}

}  // namespace

Body::Body(Graph graph)
    : graph_(std::move(graph)), traits_{.reads_slices = true, .long_running = true} {
  for (const Instruction& instruction : graph_.instructions) {
    traits_ = also_running(traits_, instruction.op->traits());
  }
}

OpTraits also_running(OpTraits holder, const OpTraits& held) {
  holder.fallible = holder.fallible || held.fallible;
  holder.effect = holder.effect || held.effect;
  holder.never_folds = holder.never_folds || held.never_folds;
  holder.visible = holder.visible || held.visible;
  return holder;
}

const Plan& Body::plan() const {
  return plan_.get([this] { return Plan(graph_); });
}

Staged defer(std::string_view caller, FunctionRef<Arrays()> f) {
  Stage stage(caller, Keep::everything);
  return stage.finish(f());
}

Graph with_an_output(Graph graph) {
  if (graph.outputs.empty()) {
    const auto id = static_cast<ValueId>(graph.types.size());
    graph.types.push_back({DType::boolean, {}});
    graph.constants.push_back({id, Array(Tensor::scalar(false))});
    graph.outputs.push_back(id);
  }
  return graph;
}

std::pair<Arrays, Arrays> push_through(const Graph& graph, const Arrays& inputs,
                                       const Arrays& tangents) {
  const Tape tape = record(graph, inputs, which_defined(tangents));
  return {tape.outputs(), tape.push_forward(tangents)};
}

std::pair<Arrays, Cotangents> pull_through(const Graph& graph, const Arrays& inputs,
                                           const Cotangents& cotangents, const Flags& wanted) {
  const Tape tape = record(graph, inputs, wanted);
  return {tape.outputs(), tape.pull_back(cotangents)};
}

Arrays filled_tangents(const Arrays& tangents, const Arrays& primals, const Flags& flags) {
  Arrays filled;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    if (flags[i]) {
      filled.push_back(or_zeros(tangents[i], primals[i]));
    }
  }
  return filled;
}

Array to_predicate(const std::string& what, const Array& x) {
  if (x.rank() != 0) {
    throw ShapeError(what, " must be a scalar, but has shape ", x.shape(),
                     ". Reduce it with `any` ",
                     "or `all`, or choose element by element with `where`.");
  }
  return x.dtype() == DType::boolean ? x : not_equal(x, 0);
}

}  // namespace pullback::detail
