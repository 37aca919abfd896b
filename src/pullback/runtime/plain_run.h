// Plain evaluation of some instructions of a graph, one at a time.
#pragma once

#include <vector>

#include "pullback/core/function_ref.h"
#include "pullback/graph/graph.h"

namespace pullback::detail {

// `wanted`, and the instructions that make what those read or have as sizes, back to the values
// that are `at_hand`. They are in the graph's order.
std::vector<int> with_ancestors(const Graph& graph, const std::vector<int>& makers,
                                std::vector<int> wanted, FunctionRef<bool(ValueId)> at_hand);

// Sets the instruction's outputs among `values`. Under `debug_nans`, it marks the NaNs that it
// makes.
void run_instruction(const Instruction& instruction, Tensors inputs, const TensorTypes& types,
                     Tensors& values);
void run_instruction(const Graph& graph, int position, Tensors& values);

}  // namespace pullback::detail
