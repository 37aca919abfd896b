#include "pullback/control/branch/idle_members.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "pullback/control/body.h"
#include "pullback/control/branch/cond_op.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/rewritable.h"
#include "pullback/graph/scalar_array.h"
#include "pullback/graph/stage.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/ops/families.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/transforms/reads.h"

namespace pullback::detail {
namespace {

class LargestOfMembers final : public Named<"largest_of_members", FlatOp> {
 public:
  OpTraits traits() const override { return {.mergeable = true}; }
  Algebra algebra() const override { return {.joins_members = true}; }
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

  Arrays simplify(const Arrays& inputs) const override { return inputs; }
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
  if (active.shape(0) == 0) {
    return inputs;
  }
  const Array lender = reshape(max(where(active, arange(active.shape(0)), 0)), {1});
  for (std::size_t i = 0; i < inputs.arrays.size(); ++i) {
    if (Array& x = inputs.arrays[i]; inputs.batched[i]) {
      x = where(along_members(active, x), x, gather(stop_gradient(x), lender, 0));
    }
  }
  return inputs;
}

// Marks a fallible operation until its graph is batched, which shows whether the members differ in
// it. Inputs: whether the member is active, then those of the operation.
class Muted final : public Op {
 public:
  explicit Muted(OpPtr op) : op_(std::move(op)) {}

  std::string_view name() const override { return op_->name(); }
  OpTraits traits() const override { return also_running({}, op_->traits()); }
  Algebra algebra() const override {
    // What else the operation states is of inputs that have moved by one place.
    const Algebra own = op_->algebra();
    return {.calls_back = own.calls_back, .arbitrary = own.arbitrary};
  }
  ArrayTypes infer(const Arrays& inputs) const override { return op_->infer(part(inputs, 1)); }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    return op_->evaluate(part(inputs, 1), types);
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const override {
    return op_->jvp({part(primal.inputs, 1), primal.outputs}, part(tangents, 1));
  }

  Cotangents vjp(const Primal& primal, const Arrays& cotangents,
                 const Flags& wanted) const override {
    return joined(Cotangents(1),
                  op_->vjp({part(primal.inputs, 1), primal.outputs}, cotangents, part(wanted, 1)));
  }

  // The idle members skip the operation, and borrow its results instead.
  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& /*members*/) const override {
    if (count_set(part(batched, 1)) == 0) {
      return apply_op(op_, part(inputs, 1));
    }
    const Batched outputs = map_flagged({inputs, batched}, [&](const Arrays& own) {
      Arrays masked = op_->when(own[0], part(own, 1));
      return masked.empty() ? apply_op(op_, part(own, 1)) : masked;
    });
    return lend_to_idle(inputs[0], outputs).arrays;
  }

  [[nodiscard]] Arrays muted(const Array& active, const Arrays& inputs) const {
    return apply_op(shared_from_this(), joined(Arrays{inputs[0] & active}, part(inputs, 1)));
  }

 private:
  OpPtr op_;
};

// The graph with muted checks, and their flag as a last input.
Graph with_muted_checks(const Graph& graph) {
  Stage stage("vmap", Keep::fallible);
  const Arrays inputs = arguments_like(stage, graph);
  return stage.finish(replay_muted(stage.argument({DType::boolean, {}}), graph, inputs)).graph;
}

}  // namespace

Arrays replay_muted(const Array& active, const Graph& graph, const Arrays& inputs) {
  return replay(graph, inputs, [&](const Instruction& instruction, Arrays operands) {
    const Op* op = instruction.op.get();
    if (!op->traits().fallible) {
      return apply_op(instruction.op, std::move(operands));
    }
    if (const auto* marked = dynamic_cast<const Muted*>(op)) {
      return marked->muted(active, operands);
    }
    if (const auto* holder = dynamic_cast<const Rewritable*>(op)) {
      return holder->rewritten(operands, [&](const Graph& inner, const Arrays& own) {
        return replay_muted(active, inner, own);
      });
    }
    if (op->traits().visible) {
      return op->when(active, operands);
    }
    // These name no member when they run, and are cheaper to repeat than to borrow from.
    if (op->algebra().names_no_member || dynamic_cast<const ReadSensitiveOp*>(op) != nullptr) {
      return apply_op(instruction.op, std::move(operands));
    }
    return apply_op(std::make_shared<Muted>(instruction.op), joined(Arrays{active}, operands));
  });
}

Batched map_flagged(const Batched& inputs, ArraysFunction f) {
  MappedAxes axes;
  for (const bool mapped : inputs.batched) {
    axes.push_back(mapped ? std::optional(0) : std::nullopt);
  }
  Size members;
  return map_members(f, inputs.arrays, axes, members);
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
