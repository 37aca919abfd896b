#include "pullback/transforms/prune.h"

#include <algorithm>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/graph/lists.h"
#include "pullback/transforms/nested.h"

namespace pullback::detail {
namespace {

bool runs(const Instruction& step, const Flags& live) {
  return std::ranges::any_of(step.outputs, [&](ValueId id) { return live[id]; }) ||
         step.op->traits().effect;
}

}  // namespace

Flags live_values(const Graph& graph, const Flags& needed) {
  Flags live = value_set(graph, chosen(graph.outputs, needed));
  for (auto step = graph.instructions.rbegin(); step != graph.instructions.rend(); ++step) {
    if (!runs(*step, live)) {
      continue;
    }
    const auto* holder = nested_as<Prunable>(*step->op);
    const Flags read =
        holder != nullptr ? holder->needed_inputs(among(live, step->outputs)) : Flags();
    for (std::size_t i = 0; i < step->inputs.size(); ++i) {
      live[step->inputs[i]] = live[step->inputs[i]] || read.empty() || read[i];
    }
  }
  return live;
}

Arrays replay_live(const Graph& graph, const Flags& live, const Arrays& inputs,
                   FunctionRef<Arrays(const OpPtr&, Arrays)> apply) {
  return replay(graph, inputs, [&](const Instruction& step, Arrays operands) {
    if (!runs(step, live)) {
      return Arrays(step.outputs.size());
    }
    const auto* holder = nested_as<Prunable>(*step.op);
    Arrays outputs =
        holder != nullptr ? holder->pruned(operands, among(live, step.outputs)) : Arrays();
    return outputs.empty() ? apply(step.op, std::move(operands)) : outputs;
  });
}

Arrays replay_needed(const Graph& graph, const Flags& needed, const Arrays& inputs) {
  const auto apply = [](const OpPtr& op, Arrays operands) {
    return apply_op(op, std::move(operands));
  };
  return chosen(replay_live(graph, live_values(graph, needed), inputs, apply), needed);
}

}  // namespace pullback::detail
