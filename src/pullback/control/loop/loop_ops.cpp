// The two loop operations. A while loop also gives the number of steps that it took, and its
// derivatives are those of a scan of that many.
#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/control/loop/kept_steps.h"
#include "pullback/control/loop/loop.h"
#include "pullback/control/loop/loop_reverse.h"
#include "pullback/control/loop/loop_runner.h"
#include "pullback/control/loop/loop_simplify.h"
#include "pullback/control/loop/stacking_while.h"
#include "pullback/control/proven_degrees.h"
#include "pullback/graph/consumer.h"
#include "pullback/graph/formula.h"
#include "pullback/graph/graph_op.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/rewritable.h"
#include "pullback/ops/families.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/transforms/merger.h"
#include "pullback/transforms/nested.h"
#include "pullback/transforms/tape.h"
#include "pullback/transforms/trial_run.h"

namespace pullback::detail {
namespace {

// Inputs: some that control the loop, then its operands.
class LoopOp : public GraphOp,
               public Rewritable,
               public HoldsLoop,
               public PassesDegrees,
               public Prunable,
               public Consumer,
               public MayHaveBeenTried {
 public:
  LoopOp(std::size_t controls, Graph graph, const LoopLayout& layout, bool reverse = false)
      : controls_(controls), runner_(std::move(graph), layout, reverse) {}

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const final {
    return consume(inputs, types);
  }

  Tensors consume(Tensors inputs, const TensorTypes& types) const final {
    if (kept_ != nullptr && kept_->are_from(inputs)) {
      return kept_->outputs();
    }
    const std::int64_t steps = most_steps(inputs);
    inputs.erase(inputs.begin(), inputs.begin() + static_cast<std::ptrdiff_t>(controls_));
    return runner_.run(steps, std::move(inputs), types);
  }

  Arrays for_derivative(const Arrays& inputs, const Flags& active) const final {
    if (kept_ != nullptr || !KeptSteps::are_worth_keeping(inputs)) {
      return {};
    }
    const auto make = [&](const Arrays& init, const Arrays& xs, StagedStep step) {
      return with_stacks(inputs, init, xs, std::move(step));
    };
    // The first control is the length, or whether there is a first step.
    auto kept = KeptSteps::of(inputs, infer(inputs), loop(inputs), part(active, controls_),
                              inputs[0].item<std::int64_t>(), make);
    if (kept == nullptr) {
      return {};
    }
    const std::shared_ptr<LoopOp> twin = copy();
    twin->kept_ = std::move(kept);
    return apply_op(twin, inputs);
  }

  bool has_run_clear(const Arrays& inputs) const final {
    return kept_ != nullptr && kept_->are_clear() && kept_->are_from(inputs);
  }

  Arrays jvp(const Primal& primal, const Arrays& tangents) const final {
    Arrays slopes = push_through_loop(loop(primal.inputs), trip(primal), part(tangents, controls_));
    slopes.resize(primal.outputs.size());
    return slopes;
  }

  Cotangents pull_back(const Primal& primal, const Cotangents& cotangents,
                       const Flags& wanted) const final {
    Arrays dense;
    for (std::size_t i = 0; i < cotangents.size(); ++i) {
      dense.push_back(dense_cotangent(cotangents[i], primal.outputs[i], name()));
    }
    const Loop own = loop(primal.inputs);
    const Trip steps = trip(primal);
    const LoopReversal reversal(own, dense, part(wanted, controls_));
    std::optional<Arrays> stacks;
    if (kept_ != nullptr && kept_->are_from(primal.inputs)) {
      stacks = kept_->stacks(own, reversal.joint().residuals());
    }
    return joined(
        Cotangents(controls_),
        reversal.pull_back(steps, stacks ? *stacks : reversal.joint().run_forward(steps)));
  }

  Arrays rewritten(const Arrays& inputs, Replay rewrite) const final {
    const Loop own = loop(inputs);
    const auto step = [&](const Array& number, const Arrays& carry, const Arrays& rows) {
      return own.layout.split(rewrite(own.graph, own.step_inputs(number, carry, rows)));
    };
    return with_step(inputs, own.init(), own.xs(), stage_step(name(), own.init(), own.xs(), step))
        .flat();
  }

  // Equal captures become one, so that the work on them can be merged.
  Arrays simplify(const Arrays& inputs) const final {
    const auto plainly = [](const Graph& graph, const Arrays& own) { return replay(graph, own); };
    return has_equal_captures(loop(inputs)) ? rewritten(inputs, plainly) : Arrays();
  }

  Flags needed_inputs(const Flags& needed) const final {
    return joined(Flags(controls_, true), needs(needed).operands());
  }

  Arrays pruned(const Arrays& inputs, const Flags& needed) const final {
    return prune_loop(loop(inputs), needs(needed),
                      [&](const Arrays& init, const Arrays& xs, StagedStep step) {
                        return with_step(inputs, init, xs, std::move(step));
                      });
  }

  bool holds_same(const Op& other) const final {
    const auto* twin = dynamic_cast<const LoopOp*>(&other);
    const auto counts = [](const LoopLayout& own) {
      return std::tie(own.carries, own.xs, own.ys, own.sums);
    };
    return twin != nullptr && counts(runner_.layout()) == counts(twin->runner_.layout()) &&
           is_same_graph(runner_.body().graph(), twin->runner_.body().graph());
  }

  Degrees degrees(const Degrees& inputs) const final {
    const auto [carries, xs, ys, sums] = runner_.layout();
    Degrees carry = part(inputs, controls_, carries);
    Degrees outputs;
    do {
      outputs = degrees_of(runner_.body().graph(), joined(Degrees{Degree::constant}, carry,
                                                          part(inputs, controls_ + carries)));
    } while (raise_to(carry, outputs));
    const Degrees controls = joined(part(inputs, 0, controls_), part(outputs, carries + ys + sums));
    return std::ranges::max(controls) == Degree::constant ? joined(carry, part(outputs, carries))
                                                          : Degrees(outputs.size(), Degree::higher);
  }

  void lower(Formula& formula) const final { formula.repeat(runner_.formula()); }

  std::vector<const Graph*> graphs() const final { return {&runner_.body().graph()}; }
  bool repeats() const final { return true; }
  std::string describe() const final { return runner_.describe(); }

 protected:
  virtual Trip trip(const Primal& primal) const = 0;
  // A loop with the controls among `inputs`, and other operands.
  virtual LoopValues with_step(const Arrays& inputs, const Arrays& init, const Arrays& xs,
                               StagedStep step) const = 0;
  // The same on known numbers, for a step with further `ys`. Those may be dropped.
  virtual LoopValues with_stacks(const Arrays& inputs, const Arrays& init, const Arrays& xs,
                                 StagedStep step) const {
    return with_step(inputs, init, xs, std::move(step));
  }
  virtual std::int64_t most_steps(const Tensors& inputs) const = 0;
  virtual std::shared_ptr<LoopOp> copy() const = 0;

  Arrays join(const Arrays& inputs, const Loop& other) const {
    return join_steps(loop(inputs), other,
                      [&](const Arrays& init, const Arrays& xs, StagedStep step) {
                        return with_step(inputs, init, xs, std::move(step));
                      });
  }

  Loop loop(const Arrays& inputs) const final {
    return {name(), runner_.body().graph(), runner_.layout(), part(inputs, controls_)};
  }

  const LoopRunner& runner() const { return runner_; }

 private:
  LoopNeeds needs(const Flags& needed) const {
    return {runner_.body().graph(), runner_.layout(), needed};
  }

  std::size_t controls_;
  LoopRunner runner_;
  std::shared_ptr<const KeptSteps> kept_;
};

// Controls: the length and the number of steps.
class Scan final : public Named<"scan", LoopOp>, public Joinable {
 public:
  Scan(Graph graph, const LoopLayout& layout, bool reverse)
      : Named(2, std::move(graph), layout, reverse), reverse_(reverse) {}

  bool is_reverse() const { return reverse_; }
  std::string attributes() const override { return reverse_ ? "reverse" : ""; }
  OpTraits traits() const override { return runner().body().traits(); }

  ArrayTypes infer(const Arrays& inputs) const override {
    const Loop own = loop(inputs);
    // Only the captures are read, as sizes.
    ArrayTypes types = output_types(own.graph, part(inputs, 1), name());
    for (std::size_t i = 0; i < own.layout.ys; ++i) {
      Shape& shape = types[own.layout.carries + i].shape;
      shape.insert(shape.begin(), Size(inputs[0]));
    }
    return types;
  }

  std::size_t trip_inputs() const override { return 2; }

  Arrays joined_with(const Arrays& inputs, const Op& other,
                     const Arrays& other_inputs) const override {
    return join(inputs, dynamic_cast<const Scan&>(other).loop(other_inputs));
  }

  Arrays batch(const Arrays& inputs, const Flags& batched, const Size& members) const override {
    require_shared_sizes(*this, {batched[0]}, 0);
    return batch_scan(loop(inputs), trip({inputs, {}}), part(batched, 1), members);
  }

  Arrays expand(const Arrays& inputs) const override {
    // Written out, a loop takes compile time in proportion to its length.
    constexpr std::int64_t max_instructions = 1024;
    const Loop own = loop(inputs);
    const Size length(inputs[0]);
    if (!length.is_fixed() || length != Size(inputs[1]) || length == 0 ||
        length.fixed() > max_instructions) {
      return {};
    }
    const Graph graph = expand_graphs(own.graph);
    if (length.fixed() * std::ssize(graph.instructions) > max_instructions) {
      return {};
    }
    return step_by_step({name(), graph, own.layout, own.operands}, length.fixed()).flat();
  }

 private:
  Trip trip(const Primal& primal) const override {
    Trip trip(Size(primal.inputs[0]), reverse_);
    trip.steps = primal.inputs[1];
    return trip;
  }

  LoopValues with_step(const Arrays& inputs, const Arrays& init, const Arrays& xs,
                       StagedStep step) const override {
    return apply_scan(trip({inputs, {}}), init, xs, std::move(step));
  }

  std::int64_t most_steps(const Tensors& inputs) const override {
    return inputs[1].item<std::int64_t>();
  }

  std::shared_ptr<LoopOp> copy() const override {
    return std::make_shared<Scan>(runner().body().graph(), runner().layout(), reverse_);
  }

  LoopValues step_by_step(const Loop& loop, std::int64_t length) const {
    LoopValues totals{loop.init(), {}, Arrays(loop.layout.sums)};
    std::vector<Arrays> ys(loop.layout.ys, Arrays(length));
    for (std::int64_t round = 0; round < length; ++round) {
      const std::int64_t number = reverse_ ? length - 1 - round : round;
      Arrays rows;
      for (const Array& x : loop.xs()) {
        rows.push_back(squeeze(slice(x, 0, number, 1), {0}));
      }
      const LoopValues values = loop.step(number, totals.carry, rows);
      totals.carry = values.carry;
      for (std::size_t i = 0; i < ys.size(); ++i) {
        ys[i][number] = values.ys[i];
      }
      std::transform(totals.sums.begin(), totals.sums.end(), values.sums.begin(),
                     totals.sums.begin(), add_tangents);
    }
    for (const Arrays& rows : ys) {
      totals.ys.push_back(stack(rows));
    }
    return totals;
  }

  bool reverse_;
};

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
    const auto* scan = dynamic_cast<const Scan*>(&other);
    if (scan == nullptr || scan->is_reverse()) {
      return {};
    }
    const Loop follower = static_cast<const HoldsLoop*>(scan)->loop(other_inputs);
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

// Applies a loop without the arrays of its carry that no step changes, which become captures, and
// without the rows that no step reads. So a table that rides in the carry is never copied, and its
// cotangent can be slices.
template <class Apply>
LoopValues apply_lean(Arrays init, const Arrays& xs, StagedStep step, const Apply& apply) {
  const Graph& graph = step.graph;
  Flags changes;
  for (std::size_t i = 0; i < init.size(); ++i) {
    changes.push_back(graph.outputs[i] != graph.inputs[1 + i]);
  }
  const Flags read = among(upstream(graph, joined(graph.outputs, effects_of(graph))),
                           part(graph.inputs, 1 + init.size(), xs.size()));
  const Arrays lean_init = chosen(init, changes);
  const Arrays lean_xs = chosen(xs, read);
  if (lean_init.size() < init.size() || lean_xs.size() < xs.size()) {
    const auto lean = [&](const Array& number, const Arrays& carry, const Arrays& rows) {
      LoopValues values =
          step.layout.split(replay(graph, joined(Arrays{number}, spread(carry, changes, init),
                                                 spread(rows, read), step.captures)));
      values.carry = chosen(values.carry, changes);
      return values;
    };
    step = stage_step("a loop", lean_init, lean_xs, lean);
  }
  LoopValues values = step.layout.split(apply(step, joined(lean_init, lean_xs, step.captures)));
  values.carry = spread(values.carry, changes, std::move(init));
  return values;
}

}  // namespace

LoopValues apply_scan(const Trip& trip, const Arrays& init, const Arrays& xs, StagedStep step) {
  LoopValues values =
      apply_lean(init, xs, std::move(step), [&](StagedStep& lean, const Arrays& operands) {
        LoopLayout layout = lean.layout;
        layout.ys += lean.graph.outputs.empty() ? 1 : 0;
        return apply_op(
            std::make_shared<Scan>(with_an_output(std::move(lean.graph)), layout, trip.reverse),
            joined(Arrays{trip.length, trip.steps}, operands));
      });
  values.control = {};
  return values;
}

LoopValues apply_while(const Array& start, const Arrays& init, StagedStep step) {
  return apply_lean(init, {}, std::move(step), [&](StagedStep& lean, const Arrays& operands) {
    return apply_op(std::make_shared<While>(std::move(lean.graph), lean.layout),
                    joined(Arrays{start}, operands));
  });
}

}  // namespace pullback::detail
