#include "pullback/control/custom/linearity.h"

#include <algorithm>

#include "pullback/control/custom/linear_rule.h"
#include "pullback/core/lists.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail {
namespace {

bool is_product(const Op& op) {
  return op.name() == "multiply" || op.name() == "chain" || op.name() == "matmul";
}

SeedDependence dependence_after(const Instruction& instruction,
                                const std::vector<SeedDependence>& dependences) {
  const Op& op = *instruction.op;
  const auto* boundary = dynamic_cast<const RuleBoundary*>(&op);
  const std::size_t count = boundary ? boundary->argument_count() : instruction.inputs.size();
  Flags varying;
  for (std::size_t i = 0; i < count; ++i) {
    const SeedDependence& input = dependences[instruction.inputs[i]];
    if (input.nonlinear_at != nullptr) {
      return input;
    }
    varying.push_back(input.varies);
  }
  const bool varies = count_set(varying) > 0;
  return {varies, !varies || may_be_linear(op, varying) ? nullptr : &instruction};
}

}  // namespace

bool is_additive(const Op& op) {
  const std::string_view name = op.name();
  return name == "add" || name == "subtract" || name == "negative" || name == "where" ||
         name == "astype" || name == "mark_live" || dynamic_cast<const LinearOp*>(&op) != nullptr;
}

bool may_be_linear(const Op& op, const Flags& varying) {
  if (is_product(op)) {
    return count_set(varying) < 2;
  }
  if (op.name() == "divide") {
    return !varying[1];
  }
  const bool elementwise = dynamic_cast<const ElementwiseOp*>(&op) != nullptr;
  return !op.traits().blocks_derivatives && (!elementwise || is_additive(op));
}

std::vector<SeedDependence> require_linear(const std::string& subject, const Staged& staged,
                                           bool transposing) {
  const Graph& graph = staged.graph;
  std::vector<SeedDependence> dependences(graph.types.size());
  for (std::size_t i = 0; i < graph.inputs.size() - staged.captures.size(); ++i) {
    dependences[graph.inputs[i]].varies = true;
  }
  for (const Instruction& instruction : graph.instructions) {
    const SeedDependence dependence = dependence_after(instruction, dependences);
    if (transposing && instruction.op->name() == "callback" && dependence.varies &&
        dependence.nonlinear_at == nullptr) {
      throw TraceError(subject, " runs a `callback`, at ", instruction.line,
                       ", which has no transpose. Use the other mode of differentiation, or ",
                       "write the rule in pullback's operations.");
    }
    for (const ValueId id : instruction.outputs) {
      dependences[id] = dependence;
    }
  }
  for (const ValueId id : graph.outputs) {
    if (const Instruction* culprit = dependences[id].nonlinear_at) {
      throw TraceError(subject, " is not linear: it applies `", culprit->op->name(),
                       "` to a derivative, at ", culprit->line, ".");
    }
  }
  return dependences;
}

bool is_surely_linear(const Staged& staged) {
  const Graph& graph = staged.graph;
  Flags varies(graph.types.size());
  Flags zero(graph.types.size());
  for (std::size_t i = 0; i < graph.inputs.size() - staged.captures.size(); ++i) {
    varies[graph.inputs[i]] = true;
  }
  for (const auto& [id, value] : graph.constants) {
    const Array x = value.rank() == 0 ? value : repeated_scalar(value);
    zero[id] = x.defined() && x.peek().item<double>() == 0;
  }
  const auto is_term = [&](ValueId id) {
    return varies[id] || zero[id] || !is_floating(graph.types[id].dtype);
  };
  for (const auto& [op, inputs, outputs, line] : graph.instructions) {
    const auto varying = std::ranges::count_if(inputs, [&](ValueId id) { return varies[id]; });
    if (varying == 0) {
      if (op->name() == "rearrange" || op->name() == "astype") {
        zero[outputs[0]] = zero[inputs[0]];
      }
      continue;
    }
    const bool scales =
        varying == 1 && (is_product(*op) || (op->name() == "divide" && varies[inputs[0]]));
    const bool adds = is_additive(*op) && std::ranges::all_of(inputs, is_term);
    if (!(scales || adds) || !is_floating(graph.types[outputs[0]].dtype)) {
      return false;
    }
    varies[outputs[0]] = true;
  }
  return std::ranges::all_of(graph.outputs, is_term);
}

}  // namespace pullback::detail
