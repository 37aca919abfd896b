#include "pullback/control/idle_members.h"

#include <algorithm>

#include "pullback/control/cond_op.h"
#include "pullback/control/dependence.h"
#include "pullback/control/lists.h"
#include "pullback/graph/scalar_array.h"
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

}  // namespace

Arrays replay_for(const Array& active, const Graph& graph, const Batched& inputs) {
  const Size& members = active.shape(0);
  if (std::all_of(graph.instructions.begin(), graph.instructions.end(), is_harmless)) {
    return replay_for_all(graph, inputs, members);
  }
  return apply_if(any(active),
                  [&] { return replay_for_all(graph, lend_to_idle(active, inputs), members); });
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
