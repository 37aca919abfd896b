#include "pullback/runtime/unmasked_plan.h"

#include <algorithm>

#include "pullback/graph/algebra.h"
#include "pullback/graph/graph_op.h"
#include "pullback/graph/rewritable.h"
#include "pullback/graph/stage.h"
#include "pullback/graph/visible.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/check.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/reach.h"

namespace pullback::detail {
namespace {

constexpr std::string_view giving_up = "A zero may have met an infinite slope.";

bool gave_up(const Error& error) { return std::string_view(error.what()).starts_with(giving_up); }

// `in_loop`: whether the graph is itself repeated.
bool loops_read_marks(const Graph& graph, bool in_loop) {
  return std::ranges::any_of(graph.instructions, [&](const Instruction& step) {
    const auto* holder = dynamic_cast<const GraphOp*>(step.op.get());
    if (holder == nullptr) {
      return in_loop && step.op->algebra().mask_role == MaskRole::reads;
    }
    return std::ranges::any_of(holder->graphs(), [&](const Graph* inner) {
      return loops_read_marks(*inner, in_loop || holder->repeats());
    });
  });
}

void give_up_unless(const Array& holds) {
  require(holds, ErrorKind::value, std::string(giving_up));
}

// A mask acts only through `spoiled` and the exposure of a product. Whatever it says, that product
// is the plain one unless the plain one is NaN.
Arrays replay_unmasked(const Graph& graph, const Arrays& inputs, bool is_outermost) {
  // By value: whether it may depend on a mark. Other masks are cheap and exact, and stay.
  Flags doubtful(graph.types.size(), !is_outermost);
  return replay(graph, inputs, [&](const Instruction& step, Arrays operands) -> Arrays {
    const Op& op = *step.op;
    const MaskRole role = op.algebra().mask_role;
    const auto* holder = dynamic_cast<const Rewritable*>(&op);
    const bool doubts = holder != nullptr || role == MaskRole::reads ||
                        std::ranges::any_of(step.inputs, [&](ValueId id) { return doubtful[id]; });
    for (const ValueId id : step.outputs) {
      doubtful[id] = doubts || !is_outermost;
    }
    if (holder != nullptr) {
      return holder->rewritten(operands, [](const Graph& inner, const Arrays& own) {
        return replay_unmasked(inner, own, /*is_outermost=*/false);
      });
    }
    if (role == MaskRole::reads) {
      return {full(operands[0].shape(), true)};
    }
    if (role == MaskRole::doubts) {
      give_up_unless(operands[1]);
      return {full(op.infer(operands)[0].shape, false)};
    }
    if (op.algebra().origin == Origin::chosen && is_everywhere(compact(operands[0]), false)) {
      return {broadcast_to(operands[2], op.infer(operands)[0].shape)};
    }
    if (role == MaskRole::writes) {
      return {broadcast_to(operands[0], op.infer(operands)[0].shape)};
    }
    const bool exposes = role == MaskRole::exposes || role == MaskRole::exposes_latently;
    if (!exposes || !doubtful[step.inputs[2]]) {
      return apply_op(step.op, std::move(operands));
    }
    if (role == MaskRole::exposes_latently) {
      return op.simplify(operands);
    }
    const Array product = multiply(operands[0], operands[1]);
    give_up_unless(~isnan(product));
    return {broadcast_to(product, op.infer(operands)[0].shape)};
  });
}

}  // namespace

std::optional<UnmaskedPlan> UnmaskedPlan::of(const Graph& graph) {
  if (!loops_read_marks(graph, /*in_loop=*/false) || is_visible(graph)) {
    return std::nullopt;
  }
  try {
    return UnmaskedPlan(restage(graph, [&](const Arrays& inputs) {
      return replay_unmasked(graph, inputs, /*is_outermost=*/true);
    }));
  } catch (const Error& error) {
    return gave_up(error) ? std::nullopt : throw;
  }
}

std::optional<Tensors> UnmaskedPlan::run(const Tensors& inputs) const {
  try {
    return plan_.run(inputs);
  } catch (const Error& error) {
    return gave_up(error) ? std::nullopt : throw;
  }
}

}  // namespace pullback::detail
