#include "pullback/control/loop/member_by_member.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "pullback/compiler/flow.h"
#include "pullback/graph/algebra.h"
#include "pullback/graph/graph_op.h"
#include "pullback/graph/lists.h"
#include "pullback/ops/indexing/accumulate.h"
#include "pullback/transforms/simplify.h"

namespace pullback::detail {
namespace {

// In elements. Lanes across the members make up for a pass over fewer, or over a few steps' worth.
constexpr double least_carry = 64;
constexpr double least_saving = 4;

double largest_carry(const Graph& step, const LoopLayout& layout) {
  double largest = 0;
  for (const ValueId id : part(step.outputs, 0, layout.carries)) {
    largest = std::max(largest, compiler::volume_of(step.types[id].shape));
  }
  return largest;
}

// The elements of each array that the graph fills, to any depth.
std::vector<double> writes_of(const Graph& given) {
  const Graph graph = simplify(given);
  std::vector<double> writes;
  for (const Instruction& step : graph.instructions) {
    if (const auto* holder = dynamic_cast<const GraphOp*>(step.op.get())) {
      for (const Graph* held : holder->graphs()) {
        writes = joined(std::move(writes), writes_of(*held));
      }
    } else if (!step.op->algebra().reshapes()) {
      const bool updates = dynamic_cast<const UpdatesInPlace*>(step.op.get()) != nullptr;
      writes.push_back(
          compiler::volume_of(graph.types[updates ? step.inputs[1] : step.outputs[0]].shape));
    }
  }
  return writes;
}

}  // namespace

bool touches_little(const Loop& loop) {
  const double carry = largest_carry(loop.graph, loop.layout);
  if (carry < least_carry) {
    return false;
  }
  const std::vector<double> writes = writes_of(loop.graph);
  return least_saving * std::accumulate(writes.begin(), writes.end(), 0.0) <= carry;
}

bool passes_over_carry(const StagedStep& batched) {
  const double carry = largest_carry(batched.graph, batched.layout);
  return std::ranges::any_of(writes_of(batched.graph), [&](double own) { return own >= carry; });
}

Arrays member_by_member(const Arrays& inputs, const Flags& batched, const Size& members,
                        ArraysFunction f) {
  const Arrays xs = chosen(inputs, batched);
  const auto step = [&](const Array& /*number*/, const Arrays& /*carry*/, const Arrays& rows) {
    return LoopValues{.carry = {}, .ys = f(spread(rows, batched, inputs))};
  };
  return apply_scan({members, false}, {}, xs, stage_step("vmap", {}, xs, step)).ys;
}

}  // namespace pullback::detail
