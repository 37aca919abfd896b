#include "pullback/control/proven_degrees.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "pullback/control/stored.h"
#include "pullback/core/lists.h"
#include "pullback/graph/stage.h"
#include "pullback/ops/indexing/takes_slices.h"
#include "pullback/transforms/tape.h"

namespace pullback::detail {
namespace {

struct Application {
  Arrays inputs;
  Arrays outputs;
};

// Whether its inputs are affine, and its reverse rule reads none of those that vary, as a solve's
// does not read b.
bool has_transpose(const OpPtr& op, const Application& applied, const Degrees& inputs) {
  const auto floats = [](const Array& x) { return is_floating(x.dtype()); };
  if (std::ranges::max(inputs) != Degree::affine || !std::ranges::all_of(applied.outputs, floats)) {
    return false;
  }
  Flags varying;
  for (const Degree degree : inputs) {
    varying.push_back(degree == Degree::affine);
  }
  const auto of_varying = [&](const Arrays& own) {
    return apply_op(op, spread(chosen(own, varying), varying, applied.inputs));
  };
  try {
    Cotangents seeds;
    for (const Array& output : applied.outputs) {
      seeds.push_back(as_cotangent(output));
    }
    transpose_linear(op->name(), of_varying, applied.inputs, varying, seeds);
  } catch (const TraceError&) {
    return false;
  }
  return true;
}

}  // namespace

Degrees degrees_of(const Graph& graph, const Degrees& inputs) {
  Stage stage("a custom rule", Keep::everything);
  std::unordered_map<const Instruction*, Application> applied;
  replay(graph, arguments_like(stage, graph), [&](const Instruction& step, Arrays operands) {
    Arrays outputs = apply_op(step.op, operands);
    applied[&step] = {std::move(operands), outputs};
    return outputs;
  });
  const auto after = [&](const Instruction& step, const Degrees& own) {
    if (const auto* holder = dynamic_cast<const PassesDegrees*>(step.op.get())) {
      return holder->degrees(own);
    }
    // Which slices are stored follows from indices alone.
    Degree degree = tells_of_storage(*step.op) ? Degree::constant : degree_after(graph, step, own);
    if (degree == Degree::unknown && has_transpose(step.op, applied.at(&step), own)) {
      degree = Degree::affine;
    }
    return Degrees(step.outputs.size(), degree);
  };
  const Degrees known = value_degrees(graph, inputs, after);
  Degrees outputs;
  for (const ValueId id : graph.outputs) {
    outputs.push_back(known[id]);
  }
  return outputs;
}

bool raise_to(Degrees& degrees, const Degrees& more) {
  const Degrees before = degrees;
  for (std::size_t i = 0; i < degrees.size(); ++i) {
    degrees[i] = std::max(degrees[i], more[i]);
  }
  return degrees != before;
}

}  // namespace pullback::detail
