#include "pullback/runtime/plain_run.h"

#include <set>

#include "pullback/core/error.h"
#include "pullback/core/host.h"
#include "pullback/graph/debug_nans.h"
#include "pullback/graph/node.h"

namespace pullback::detail {

std::vector<int> with_ancestors(const Graph& graph, const std::vector<int>& makers,
                                std::vector<int> wanted, FunctionRef<bool(ValueId)> at_hand) {
  std::set<int> found(wanted.begin(), wanted.end());
  const auto need = [&](ValueId id) {
    if (id >= 0 && makers[id] >= 0 && !at_hand(id) && found.insert(makers[id]).second) {
      wanted.push_back(makers[id]);
    }
  };
  while (!wanted.empty()) {
    const Instruction& instruction = graph.instructions[wanted.back()];
    wanted.pop_back();
    for (const ValueId id : instruction.inputs) {
      need(id);
    }
    for (const ValueId id : instruction.outputs) {
      for (const Extent& extent : graph.types[id].shape) {
        need(extent.value);
      }
    }
  }
  return {found.begin(), found.end()};
}

void run_instruction(const Instruction& instruction, Tensors inputs, const TensorTypes& types,
                     Tensors& values) {
  try {
    Tensors outputs = is_debugging_nans()
                          ? evaluate_marking_nans(*instruction.op, inputs, types, instruction.line)
                          : evaluate_op(*instruction.op, std::move(inputs), types);
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      values[instruction.outputs[k]] = std::move(outputs[k]);
    }
  } catch (Error& error) {
    error.locate(instruction.line);
    throw;
  }
}

void run_instruction(const Graph& graph, int position, Tensors& values) {
  host::poll_interrupt();
  const Instruction& instruction = graph.instructions[position];
  Tensors inputs;
  for (const ValueId id : instruction.inputs) {
    inputs.push_back(values[id]);
  }
  run_instruction(instruction, std::move(inputs),
                  known_types(graph, instruction.outputs, values).value(), values);
}

}  // namespace pullback::detail
