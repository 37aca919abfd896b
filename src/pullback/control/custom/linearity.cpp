#include "pullback/control/custom/linearity.h"

#include <algorithm>

#include "pullback/graph/algebra.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail {
namespace {

// The instruction at which the way to `result`, whose degree is higher, stops being linear.
const Instruction& culprit_of(const Graph& graph, const Degrees& degrees, ValueId result) {
  for (auto step = graph.instructions.rbegin();; ++step) {
    if (std::ranges::count(step->outputs, result) > 0) {
      const Degrees own = input_degrees(*step, degrees);
      const auto higher = std::ranges::find(own, Degree::higher);
      if (higher == own.end()) {
        return *step;
      }
      result = step->inputs[higher - own.begin()];
    }
  }
}

Flags known_zeros(const Graph& graph) {
  Flags zero(graph.types.size());
  for (const auto& [id, value] : graph.constants) {
    const Array x = value.rank() == 0 ? value : repeated_scalar(value);
    zero[id] = x.defined() && x.peek().item<double>() == 0;
  }
  for (const Instruction& step : graph.instructions) {
    if (const Origin origin = step.op->algebra().origin;
        origin == Origin::rearranged || origin == Origin::converted) {
      zero[step.outputs[0]] = zero[step.inputs[0]];
    }
  }
  return zero;
}

}  // namespace

Degrees seed_degrees(const Staged& staged) {
  Degrees inputs(staged.graph.inputs.size() - staged.captures.size(), Degree::affine);
  inputs.resize(staged.graph.inputs.size(), Degree::constant);
  return inputs;
}

Degrees require_linear(const std::string& subject, const Staged& staged, bool transposing) {
  const Graph& graph = staged.graph;
  Degrees degrees = value_degrees(graph, seed_degrees(staged));
  const auto is_unknown = [&](ValueId id) { return degrees[id] == Degree::unknown; };
  for (const Instruction& step : graph.instructions) {
    if (transposing && step.op->algebra().calls_back &&
        std::ranges::any_of(step.outputs, is_unknown)) {
      throw TraceError(subject, " runs a `callback`, at ", step.line,
                       ", which has no transpose. Use the other mode of differentiation, or ",
                       "write the rule in pullback's operations.");
    }
  }
  for (const ValueId id : graph.outputs) {
    if (degrees[id] == Degree::higher) {
      const Instruction& culprit = culprit_of(graph, degrees, id);
      throw TraceError(subject, " is not linear: it applies `", culprit.op->name(),
                       "` to a derivative, at ", culprit.line, ".");
    }
  }
  return degrees;
}

bool is_surely_linear(const Staged& staged) {
  const Graph& graph = staged.graph;
  const Degrees degrees = value_degrees(graph, seed_degrees(staged));
  const Flags zero = known_zeros(graph);
  const auto varies = [&](ValueId id) { return degrees[id] != Degree::constant; };
  const auto is_term = [&](ValueId id) {
    return varies(id) || zero[id] || !is_floating(graph.types[id].dtype);
  };
  const auto is_linear = [&](const Instruction& step) {
    const bool adds = step.op->algebra().linearity == Linearity::additive;
    return std::ranges::none_of(step.inputs, varies) ||
           (degrees[step.outputs[0]] == Degree::affine &&
            (!adds || std::ranges::all_of(step.inputs, is_term)));
  };
  return std::ranges::all_of(graph.instructions, is_linear) &&
         std::ranges::all_of(graph.outputs, is_term);
}

}  // namespace pullback::detail
