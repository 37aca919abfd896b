#include "pullback/graph/graph_op.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "pullback/graph/stage.h"

namespace pullback::detail {
namespace {

const GraphOp* as_graph_op(const Instruction& instruction) {
  return dynamic_cast<const GraphOp*>(instruction.op.get());
}

Arrays apply_expanded(const Instruction& instruction, Arrays operands) {
  const GraphOp* op = as_graph_op(instruction);
  Arrays outputs = op != nullptr ? op->expand(operands) : Arrays();
  return outputs.empty() ? apply_op(instruction.op, std::move(operands)) : outputs;
}

}  // namespace

bool holds_graphs(const Graph& graph) {
  return std::any_of(graph.instructions.begin(), graph.instructions.end(), as_graph_op);
}

Graph expand_graphs(const Graph& graph) {
  if (!holds_graphs(graph)) {
    return graph;
  }
  return restage(
      graph, [&](const Arrays& inputs) { return replay(graph, inputs, std::ref(apply_expanded)); });
}

std::string indented(std::string_view lines) {
  std::string moved;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    moved += i == 0 || lines[i - 1] == '\n' ? "  " : "";
    moved += lines[i];
  }
  return moved;
}

}  // namespace pullback::detail
