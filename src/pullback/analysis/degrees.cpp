#include "pullback/analysis/degrees.h"

#include <algorithm>

#include "pullback/graph/algebra.h"
#include "pullback/ops/elementwise/elementwise_op.h"

namespace pullback::detail {
namespace {

// Of the result, if the inputs that vary are affine.
Degree own_degree(const Op& op, const Degrees& inputs) {
  const auto varies = [](Degree degree) { return degree != Degree::constant; };
  switch (op.algebra().linearity) {
    case Linearity::additive:
      return Degree::affine;
    case Linearity::bilinear:
      return std::ranges::count_if(inputs, varies) < 2 ? Degree::affine : Degree::higher;
    case Linearity::quotient:
      return varies(inputs[1]) ? Degree::higher : Degree::affine;
    default:
      return as_elementwise(op) != nullptr ? Degree::higher : Degree::unknown;
  }
}

}  // namespace

Degrees input_degrees(const Instruction& step, const Degrees& known) {
  const std::size_t count = step.op->algebra().rule_arguments.value_or(step.inputs.size());
  Degrees degrees(step.inputs.size(), Degree::constant);
  for (std::size_t i = 0; i < count; ++i) {
    degrees[i] = known[step.inputs[i]];
  }
  return degrees;
}

Degree degree_after(const Graph& graph, const Instruction& step, const Degrees& inputs) {
  const Degree highest = inputs.empty() ? Degree::constant : std::ranges::max(inputs);
  if (highest == Degree::constant) {
    return highest;
  }
  if (step.op->traits().blocks_derivatives) {
    return Degree::higher;
  }
  const auto floats = [&](ValueId id) { return is_floating(graph.types[id].dtype); };
  const Degree least = std::ranges::all_of(step.outputs, floats) ? Degree::affine : Degree::unknown;
  return std::max({least, highest, own_degree(*step.op, inputs)});
}

Degrees value_degrees(const Graph& graph, const Degrees& inputs) {
  return value_degrees(graph, inputs, [&](const Instruction& step, const Degrees& own) {
    return Degrees(step.outputs.size(), degree_after(graph, step, own));
  });
}

Degrees value_degrees(const Graph& graph, const Degrees& inputs,
                      FunctionRef<Degrees(const Instruction&, const Degrees&)> after) {
  Degrees known(graph.types.size(), Degree::constant);
  const auto learn = [&](const ValueIds& ids, const Degrees& degrees) {
    for (std::size_t i = 0; i < ids.size(); ++i) {
      known[ids[i]] = degrees[i];
    }
  };
  learn(graph.inputs, inputs);
  for (const Instruction& step : graph.instructions) {
    learn(step.outputs, after(step, input_degrees(step, known)));
  }
  return known;
}

}  // namespace pullback::detail
