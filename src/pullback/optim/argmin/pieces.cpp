#include "pullback/optim/argmin/pieces.h"

#include <algorithm>
#include <ranges>

#include "pullback/analysis/degrees.h"
#include "pullback/analysis/dependence.h"
#include "pullback/graph/algebra.h"
#include "pullback/graph/continuity.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/elementwise_op.h"

namespace pullback::detail::descent {
namespace {

// The masks that only choose between a value and a constant that is not finite, as the test of
// a density's support does. Beyond that there is no piece of f.
Flags fences_of(const Graph& graph) {
  Flags is_void(graph.types.size());
  for (const Constant& constant : graph.constants) {
    const Tensor& x = constant.value.value();
    is_void[constant.id] =
        x.size() == 1 && is_floating(x.dtype()) && !isfinite(Array(x)).value().item<bool>();
  }
  Flags is_fence(graph.types.size(), true);
  for (const Instruction& step : graph.instructions | std::views::reverse) {
    const bool fences = step.op->algebra().origin == Origin::chosen &&
                        (is_void[step.inputs[1]] || is_void[step.inputs[2]]);
    const auto passes = [&](ValueId id) {
      return graph.types[id].dtype == DType::boolean && is_fence[id];
    };
    for (const ValueId id : step.inputs) {
      is_fence[id] = is_fence[id] && graph.types[id].dtype == DType::boolean &&
                     (fences || std::ranges::all_of(step.outputs, passes));
    }
  }
  for (std::size_t id = 0; id < is_fence.size(); ++id) {
    is_fence[id] = is_fence[id] && graph.types[id].dtype == DType::boolean;
  }
  return is_fence;
}

}  // namespace

bool has_pieces(const Graph& graph) {
  const Flags moves = downstream(graph, {graph.inputs[0]}, Through::derivatives);
  const Flags is_fence = fences_of(graph);
  return std::ranges::any_of(graph.instructions, [&](const Instruction& step) {
    Degrees degrees;
    for (const ValueId id : step.inputs) {
      degrees.push_back(moves[id] ? Degree::affine : Degree::constant);
    }
    const Op& op = *step.op;
    if (std::ranges::count(degrees, Degree::affine) == 0 || op.traits().blocks_derivatives ||
        step.outputs.empty() || is_fence[step.outputs[0]]) {
      return false;
    }
    if (const auto* elementwise = dynamic_cast<const ElementwiseOp*>(&op)) {
      return elementwise->smoothness() != Smoothness::smooth;
    }
    return !op.algebra().contracts() && dynamic_cast<const Continuous*>(&op) == nullptr &&
           degree_after(graph, step, degrees) != Degree::affine;
  });
}

}  // namespace pullback::detail::descent
