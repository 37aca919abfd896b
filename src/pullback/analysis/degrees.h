// Which values of a graph are affine in some of its inputs, by the operations' own statements.
#pragma once

#include <cstdint>
#include <vector>

#include "pullback/graph/graph.h"

namespace pullback::detail {

// How a value depends on those inputs.
enum class Degree : std::uint8_t {
  constant,
  affine,
  unknown,  // It passes through an operation that may be linear, such as a solve or a loop.
  higher,   // Or it has passed `stop_gradient`.
};
using Degrees = std::vector<Degree>;

// Those of the inputs of `step` that count, from the `known` ones of all values. The inputs that a
// custom rule does not speak of are constant.
Degrees input_degrees(const Instruction& step, const Degrees& known);

// That of all the outputs of `step`, from its `input_degrees`.
Degree degree_after(const Graph& graph, const Instruction& step, const Degrees& inputs);

// Those of all values, from those of the graph's inputs.
Degrees value_degrees(const Graph& graph, const Degrees& inputs);

// The same, with `after` in place of `degree_after`. It gives at least one for each output.
Degrees value_degrees(const Graph& graph, const Degrees& inputs,
                      FunctionRef<Degrees(const Instruction&, const Degrees&)> after);

}  // namespace pullback::detail
