#include "pullback/runtime/plain_run.h"

#include <set>

#include "pullback/core/error.h"
#include "pullback/core/host.h"
#include "pullback/graph/debug_nans.h"
#include "pullback/graph/node.h"

namespace pullback::detail {

std::vector<int> makers_of(const Graph& graph) {
  std::vector<int> makers(graph.types.size(), -1);
  for (int i = 0; i < std::ssize(graph.instructions); ++i) {
    for (const ValueId id : graph.instructions[i].outputs) {
      makers[id] = i;
    }
  }
  return makers;
}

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

std::optional<TensorTypes> known_types(const Graph& graph, const ValueIds& ids,
                                       const Tensors& values) {
  TensorTypes types;
  types.reserve(ids.size());
  for (const ValueId id : ids) {
    TensorType& type = types.emplace_back(TensorType{graph.types[id].dtype, {}});
    type.dims.reserve(graph.types[id].shape.size());
    for (const Extent& extent : graph.types[id].shape) {
      if (!extent.is_fixed() && !values[extent.value].defined()) {
        return std::nullopt;
      }
      type.dims.push_back(extent.is_fixed() ? extent.fixed
                                            : values[extent.value].item<std::int64_t>());
    }
  }
  return types;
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
