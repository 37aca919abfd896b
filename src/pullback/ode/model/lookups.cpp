#include "pullback/ode/model/lookups.h"

#include <algorithm>
#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/index_checks.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail::integration {
namespace {

// The results of the checks of indices that depend on none of the first `arguments` inputs.
Flags steady_checks(const Graph& graph, std::size_t arguments) {
  Flags varies(graph.types.size());
  Flags checks(graph.types.size());
  for (std::size_t i = 0; i < arguments; ++i) {
    varies[graph.inputs[i]] = true;
  }
  for (const Instruction& instruction : graph.instructions) {
    const bool any =
        std::ranges::any_of(instruction.inputs, [&](ValueId id) { return varies[id]; });
    for (const ValueId id : instruction.outputs) {
      varies[id] = any;
      checks[id] = !any && checks_indices(*instruction.op);
    }
  }
  return checks;
}

Array masked_sum(const Array& table, const Array& indices, int axis) {
  const Array is_chosen = expand_dims(indices, 1) == arange(table.shape(axis));
  const Array rows = expand_dims(moveaxis(table, axis, -1), table.rank() - 1);
  const Array sums = sum(where(is_chosen, rows, zeros({}, table.dtype())), Axes{-1});
  return moveaxis(astype(sums, table.dtype()), -1, axis);
}

}  // namespace

Staged with_lookups_outside(Staged staged, const ArrayTypes& arguments) {
  const Flags checks = steady_checks(staged.graph, arguments.size());
  if (std::find(checks.begin(), checks.end(), true) == checks.end()) {
    return staged;
  }
  const auto apply = [&](const Instruction& instruction, Arrays operands) {
    // An axis whose size is open may be empty, and then no index is safe.
    if (instruction.outputs.empty() || !checks[instruction.outputs[0]] || operands[1].is_traced()) {
      return apply_op(instruction.op, std::move(operands));
    }
    Arrays outputs = apply_op(instruction.op, operands);
    const Array& index = operands[0];
    if (const auto size = operands[1].item<std::int64_t>(); size > 0) {
      outputs[0] = minimum(maximum(where(index < 0, index + size, index), 0), size - 1);
    }
    return outputs;
  };
  const auto again = [&](Arrays inputs) {
    inputs.insert(inputs.end(), staged.captures.begin(), staged.captures.end());
    return replay(staged.graph, inputs, apply);
  };
  return stage("ode.solve", arguments, again, Keep::fallible);
}

std::optional<Graph> with_masked_lookups(const Graph& graph) {
  bool found = false;
  const auto apply = [&](const Instruction& instruction, Arrays operands) {
    const std::optional<int> axis = gathered_axis(*instruction.op, operands);
    if (!axis || !operands[1].is_traced()) {
      return apply_op(instruction.op, std::move(operands));
    }
    found = true;
    return Arrays{masked_sum(operands[0], operands[1], *axis)};
  };
  Graph masked = restage(graph, [&](const Arrays& inputs) { return replay(graph, inputs, apply); });
  return found ? std::optional(std::move(masked)) : std::nullopt;
}

}  // namespace pullback::detail::integration
