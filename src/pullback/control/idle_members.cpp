#include "pullback/control/idle_members.h"

#include <algorithm>

#include "pullback/control/cond_op.h"
#include "pullback/control/dependence.h"
#include "pullback/control/lists.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/graph/stage.h"
#include "pullback/ops/arithmetic.h"
#include "pullback/ops/create.h"
#include "pullback/ops/elementwise_op.h"
#include "pullback/ops/families.h"
#include "pullback/ops/reduce.h"
#include "pullback/ops/shape.h"
#include "pullback/ops/take.h"

namespace pullback::detail {
namespace {

class LargestOfMembers final : public Named<"largest_of_members", FlatOp> {
 public:
  OpTraits traits() const override { return {.mergeable = true}; }
  ArrayTypes infer(const Arrays& inputs) const override { return {inputs[0].type()}; }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& /*types*/) const override {
    return inputs;
  }

  Arrays batch(const Arrays& inputs, const Flags& /*batched*/,
               const Size& /*members*/) const override {
    const Array& x = inputs[0];
    return {largest_of_members(x.dtype() == DType::boolean ? any(x) : max(concat({x, 0})))};
  }

  ScalarArrays unroll(ScalarProgram& /*program*/, const ScalarArrays& inputs,
                      const TensorTypes& /*types*/) const override {
    return inputs;
  }
};

// Such operations take any input, and `chain` keeps what they make of it out of derivatives.
// Running them for idle members costs less than avoiding it, and lets them fuse.
bool is_harmless(const Instruction& instruction) {
  const Op* op = instruction.op.get();
  return !op->traits().fallible && (dynamic_cast<const ElementwiseOp*>(op) != nullptr ||
                                    dynamic_cast<const LinearOp*>(op) != nullptr);
}

Array along_members(const Array& flags, const Array& x) {
  Shape column(x.rank(), 1);
  column[0] = flags.shape(0);
  return reshape(flags, column);
}

Arrays replay_for_all(const Graph& graph, const Batched& inputs, const Size& members) {
  Batched outputs = replay_batched(graph, inputs, members);
  for (std::size_t i = 0; i < outputs.arrays.size(); ++i) {
    outputs.arrays[i] = with_members(outputs.arrays[i], outputs.batched[i], members);
  }
  return outputs.arrays;
}

Batched lend_to_idle(const Array& active, Batched inputs) {
  const Array lender = reshape(max(where(active, arange(active.shape(0)), 0)), {1});
  for (std::size_t i = 0; i < inputs.arrays.size(); ++i) {
    if (Array& x = inputs.arrays[i]; inputs.batched[i]) {
      x = where(along_members(active, x), x, gather(stop_gradient(x), lender, 0));
    }
  }
  return inputs;
}

// The graph with muted checks, and their flag as a last input.
Graph with_muted_checks(const Graph& graph) {
  Stage stage("vmap", Keep::fallible);
  const Arrays inputs = arguments_like(stage, graph);
  return stage.finish(replay_muted(stage.argument({DType::boolean, {}}), graph, inputs)).graph;
}

}  // namespace

Arrays replay_muted(const Array& active, const Graph& graph, const Arrays& inputs) {
  Flags is_data;
  for (const Array& x : inputs) {
    is_data.push_back(x.rank() > 0 || !is_integer(x.dtype()));
  }
  const Flags on_data = downstream(graph, chosen(graph.inputs, is_data));
  return replay(graph, inputs, [&](const Instruction& instruction, Arrays operands) {
    const Op& op = *instruction.op;
    const ValueId first = instruction.outputs[0];
    Arrays outputs;
    if (op.traits().effect && on_data[first]) {
      if (const auto* holder = dynamic_cast<const HoldsChecks*>(&op)) {
        outputs = holder->muted(active, operands);
      } else if (instruction.outputs.size() == 1 && graph.types[first].dtype == DType::boolean) {
        outputs = op.when(active, operands);
      }
    }
    return outputs.empty() ? apply_op(instruction.op, std::move(operands)) : outputs;
  });
}

Arrays replay_for(const Array& active, const Graph& graph, const Batched& inputs) {
  const Size& members = active.shape(0);
  if (std::all_of(graph.instructions.begin(), graph.instructions.end(), is_harmless)) {
    return replay_for_all(graph, inputs, members);
  }
  return apply_if(any(active), [&] {
    Batched lent = lend_to_idle(active, inputs);
    lent.arrays.push_back(active);
    lent.batched.push_back(true);
    return replay_for_all(with_muted_checks(graph), lent, members);
  });
}

Arrays select_members(const Array& take_first, const Arrays& first, const Arrays& second) {
  Arrays selected;
  for (std::size_t i = 0; i < first.size(); ++i) {
    selected.push_back(where(along_members(take_first, first[i]), first[i], second[i]));
  }
  return selected;
}

Array largest_of_members(const Array& x) {
  return x.is_traced() ? apply_new<LargestOfMembers>({x}) : x;
}

}  // namespace pullback::detail
