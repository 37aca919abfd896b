// The loop that decides at each step whether another follows.
#include <limits>
#include <utility>

#include "pullback/control/loop/loop_op.h"
#include "pullback/control/loop/stacking_while.h"
#include "pullback/graph/lists.h"

namespace pullback::detail {
namespace {

// Control: whether it takes a first step.
class While final : public Named<"while_loop", LoopOp>, public Joinable {
 public:
  While(Graph graph, const LoopLayout& layout) : Named(1, std::move(graph), layout) {}

  // It may never end, so like a check it must stay in the branch or loop where it was written.
  OpTraits traits() const override {
    OpTraits traits = runner().body().traits();
    traits.fallible = true;
    return traits;
  }

  ArrayTypes infer(const Arrays& inputs) const override {
    return joined(types_of(loop(inputs).init()), ArrayTypes{{DType::int64, {}}});
  }

  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& members) const override {
    return batch_while(loop(inputs), inputs[0], batched, members);
  }

  Arrays expand(const Arrays& /*inputs*/) const override { return {}; }

  std::size_t trip_inputs() const override { return 1; }
  bool counts_steps() const override { return true; }

  // With the scan that pushes tangents forward, or that stacks what a reverse pass needs.
  Arrays joined_with(const Arrays& inputs, const Op& other,
                     const Arrays& other_inputs) const override {
    const auto* scan = dynamic_cast<const LoopOp*>(&other);
    if (scan == nullptr || scan->runner().formula().reverse) {
      return {};
    }
    const Loop follower = scan->loop(other_inputs);
    const auto [carries, xs, ys, sums] = follower.layout;
    if (xs + sums > 0) {
      return {};
    }
    const auto stacking = [&](const Arrays& init, const Arrays& /*xs*/, StagedStep step) {
      return apply_stacking_while(inputs[0], init, std::move(step), LongStacks::remade);
    };
    return ys == 0 ? join(inputs, follower) : join_steps(loop(inputs), follower, stacking);
  }

 private:
  Trip trip(const Primal& primal) const override { return Trip(primal.outputs.back()); }

  LoopValues with_step(const Arrays& inputs, const Arrays& init, const Arrays& /*xs*/,
                       StagedStep step) const override {
    return apply_while(inputs[0], init, std::move(step));
  }

  LoopValues with_stacks(const Arrays& inputs, const Arrays& init, const Arrays& /*xs*/,
                         StagedStep step) const override {
    return apply_stacking_while(inputs[0], init, std::move(step), LongStacks::dropped);
  }

  std::int64_t most_steps(const Tensors& inputs) const override {
    return inputs[0].item<bool>() ? std::numeric_limits<std::int64_t>::max() : 0;
  }

  std::shared_ptr<LoopOp> copy() const override {
    return std::make_shared<While>(runner().body().graph(), runner().layout());
  }
};

}  // namespace

LoopValues apply_while(const Array& start, const Arrays& init, StagedStep step) {
  return apply_lean(init, {}, std::move(step), [&](StagedStep& lean, const Arrays& operands) {
    return apply_op(std::make_shared<While>(std::move(lean.graph), lean.layout),
                    joined(Arrays{start}, operands));
  });
}

}  // namespace pullback::detail
