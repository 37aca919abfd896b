#include "pullback/transforms/trial_run.h"

#include <algorithm>
#include <utility>

#include "pullback/graph/algebra.h"
#include "pullback/graph/graph_op.h"
#include "pullback/graph/rewritable.h"
#include "pullback/graph/visible.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/hazards.h"

namespace pullback::detail {
namespace {

bool can_try(const Op& op) {
  const auto* holder = dynamic_cast<const GraphOp*>(&op);
  if (holder == nullptr) {
    return !op.traits().long_running && !op.algebra().calls_back;
  }
  return dynamic_cast<const Rewritable*>(&op) != nullptr &&
         std::ranges::all_of(holder->graphs(),
                             [](const Graph* held) { return can_be_tried(*held); });
}

}  // namespace

bool can_be_tried(const Graph& graph) {
  return std::ranges::all_of(graph.instructions,
                             [](const Instruction& step) { return can_try(*step.op); });
}

Arrays replay_checked(const Graph& graph, const Arrays& inputs) {
  return replay(graph, inputs, [](const Instruction& step, Arrays operands) {
    if (const auto* holder = dynamic_cast<const Rewritable*>(step.op.get())) {
      return holder->rewritten(operands, [](auto&... inner) { return replay_checked(inner...); });
    }
    if (const ElementwiseOp* elementwise = as_elementwise(*step.op)) {
      if (const Singularities points = elementwise->singularities(); points.steep_operand >= 0) {
        require(~at_points(operands[points.steep_operand], points), ErrorKind::value,
                "A slope is infinite.");
      }
    }
    return apply_op(step.op, std::move(operands));
  });
}

bool runs_clear(const Node& node) {
  const auto* loop = dynamic_cast<const MayHaveBeenTried*>(node.op.get());
  if (loop != nullptr && loop->has_run_clear(node.inputs)) {
    return true;
  }
  if (!evaluates_plainly() || !static_cast<const GraphOp&>(*node.op).repeats() ||
      !std::ranges::all_of(node.inputs, &Array::has_value) || !can_try(*node.op)) {
    return false;
  }
  Arrays numbers;
  for (const Array& input : node.inputs) {
    numbers.emplace_back(output_of(input).value);
  }
  try {
    const Silence silence;
    const Arrays outputs = dynamic_cast<const Rewritable&>(*node.op).rewritten(
        numbers, [](auto&... inner) { return replay_checked(inner...); });
    return std::ranges::all_of(outputs, &Array::has_value);
  } catch (const ValueError&) {
    return false;  // The loop has run once without raising, so this is one of the checks.
  }
}

}  // namespace pullback::detail
