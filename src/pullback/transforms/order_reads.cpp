#include "pullback/transforms/order_reads.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "pullback/graph/algebra.h"
#include "pullback/graph/stage.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/accumulate.h"

namespace pullback::detail {
namespace {

bool is_update(const Graph& graph, const Instruction& step) {
  return step.inputs.size() > 1 && !graph.types[step.inputs[0]].shape.empty() &&
         dynamic_cast<const UpdatesInPlace*>(step.op.get()) != nullptr;
}

// Whether it moves the elements of one array, as a view does. A look-up may be put off too, until
// it is known which of its elements are read.
bool may_be_view(const Graph& graph, const Instruction& step) {
  const auto is_scalar = [&](ValueId id) { return graph.types[id].shape.empty(); };
  return step.op->algebra().takes_part() ||
         (dynamic_cast<const MovingOp*>(step.op.get()) != nullptr &&
          std::all_of(step.inputs.begin() + 1, step.inputs.end(), is_scalar));
}

// For each value, the last instruction that reads its memory.
std::vector<int> last_readers(const Graph& graph) {
  ValueIds bases(graph.types.size());
  std::iota(bases.begin(), bases.end(), 0);
  std::vector<int> last(graph.types.size());
  for (int i = 0; i < std::ssize(graph.instructions); ++i) {
    const Instruction& step = graph.instructions[i];
    for (const ValueId id : step.inputs) {
      last[bases[id]] = i;
    }
    if (may_be_view(graph, step)) {
      bases[step.outputs[0]] = bases[step.inputs[0]];
    }
  }
  for (std::size_t id = 0; id < last.size(); ++id) {
    last[id] = last[bases[id]];
  }
  return last;
}

std::vector<int> order_of(const Graph& graph) {
  const std::vector<int> last = last_readers(graph);
  std::vector<int> order;
  std::vector<int> waiting;
  Flags is_late(graph.types.size());
  int until = 0;
  const auto release = [&] {
    for (const int i : std::exchange(waiting, {})) {
      order.push_back(i);
      for (const ValueId id : graph.instructions[i].outputs) {
        is_late[id] = false;
      }
    }
  };
  for (int i = 0; i < std::ssize(graph.instructions); ++i) {
    const Instruction& step = graph.instructions[i];
    const bool is_blocked =
        std::ranges::any_of(step.inputs, [&](ValueId id) { return is_late[id]; });
    const int awaited = is_update(graph, step) ? last[step.inputs[0]] : i;
    (is_blocked || awaited > i ? waiting : order).push_back(i);
    for (const ValueId id : step.outputs) {
      is_late[id] = is_blocked || awaited > i;
    }
    until = std::max(until, awaited);
    if (i >= until || (is_blocked && step.op->traits().fallible)) {
      release();
    }
  }
  return order;
}

}  // namespace

Graph with_reads_first(Graph graph) {
  if (std::ranges::none_of(graph.instructions,
                           [&](auto& step) { return is_update(graph, step); })) {
    return graph;
  }
  const std::vector<int> order = order_of(graph);
  if (std::ranges::is_sorted(order)) {
    return graph;
  }
  std::vector<Instruction> steps = std::exchange(graph.instructions, {});
  for (const int i : order) {
    graph.instructions.push_back(std::move(steps[i]));
  }
  // Values are numbered in the order in which they are made.
  return restage(graph, [&](const Arrays& inputs) { return replay(graph, inputs); });
}

}  // namespace pullback::detail
