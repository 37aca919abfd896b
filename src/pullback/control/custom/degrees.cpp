#include "pullback/control/custom/degrees.h"

#include <algorithm>
#include <utility>

#include "pullback/control/custom/linear_rule.h"
#include "pullback/control/custom/linearity.h"
#include "pullback/control/stored.h"
#include "pullback/core/lists.h"
#include "pullback/graph/stage.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/transforms/tape.h"

namespace pullback::detail {
namespace {

// Whether its reverse rule reads none of the `varying` inputs, as a solve's does not read b.
bool has_transpose(const OpPtr& op, const Primal& primal, const Flags& varying) {
  const auto of_varying = [&](const Arrays& own) {
    return apply_op(op, spread(chosen(own, varying), varying, primal.inputs));
  };
  try {
    transpose_linear(op->name(), of_varying, primal.inputs, varying, as_cotangents(primal.outputs));
  } catch (const TraceError&) {
    return false;
  }
  return true;
}

// Of all the outputs of an operation that holds no graph.
Degree degree_after(const OpPtr& op, const Primal& primal, Degrees inputs) {
  if (const auto* boundary = dynamic_cast<const RuleBoundary*>(op.get())) {
    inputs.resize(boundary->argument_count());
    inputs.resize(primal.inputs.size(), Degree::constant);
  }
  // Which slices are stored follows from indices alone.
  if (inputs.empty() || tells_of_storage(*op)) {
    return Degree::constant;
  }
  if (const Degree highest = std::ranges::max(inputs); highest != Degree::affine) {
    return highest;
  }
  Flags varying;
  for (const Degree degree : inputs) {
    varying.push_back(degree == Degree::affine);
  }
  const auto floats = [](const Array& x) { return is_floating(x.dtype()); };
  const bool is_affine = std::ranges::all_of(primal.outputs, floats) &&
                         may_be_linear(*op, varying) &&
                         (dynamic_cast<const ElementwiseOp*>(op.get()) != nullptr ||
                          is_additive(*op) || has_transpose(op, primal, varying));
  return is_affine ? Degree::affine : Degree::higher;
}

}  // namespace

Degrees degrees_of(const Graph& graph, const Degrees& inputs) {
  Degrees known(graph.types.size(), Degree::constant);
  const auto learn = [&](const ValueIds& ids, const Degrees& degrees) {
    for (std::size_t i = 0; i < ids.size(); ++i) {
      known[ids[i]] = degrees[i];
    }
  };
  const auto recall = [&](const ValueIds& ids) {
    Degrees degrees;
    for (const ValueId id : ids) {
      degrees.push_back(known[id]);
    }
    return degrees;
  };
  learn(graph.inputs, inputs);
  Stage stage("a custom rule", Keep::everything);
  replay(graph, arguments_like(stage, graph), [&](const Instruction& step, Arrays given) {
    const Arrays operands = std::move(given);
    Arrays outputs = apply_op(step.op, operands);
    const Degrees own = recall(step.inputs);
    const auto* holder = dynamic_cast<const PassesDegrees*>(step.op.get());
    learn(step.outputs,
          holder != nullptr
              ? holder->degrees(own)
              : Degrees(outputs.size(), degree_after(step.op, {operands, outputs}, own)));
    return outputs;
  });
  return recall(graph.outputs);
}

bool raise_to(Degrees& degrees, const Degrees& more) {
  const Degrees before = degrees;
  for (std::size_t i = 0; i < degrees.size(); ++i) {
    degrees[i] = std::max(degrees[i], more[i]);
  }
  return degrees != before;
}

}  // namespace pullback::detail
