#include "pullback/control/loop/loop_op.h"

#include <algorithm>
#include <tuple>

#include "pullback/analysis/dependence.h"
#include "pullback/compiler/flow.h"
#include "pullback/control/loop/loop_reverse.h"
#include "pullback/graph/algebra.h"
#include "pullback/graph/lists.h"
#include "pullback/transforms/merger.h"
#include "pullback/transforms/tape.h"

namespace pullback::detail {
namespace {

bool spreads(const Graph& graph, const Instruction& step) {
  const Algebra algebra = step.op->algebra();
  const auto volume = [&](ValueId id) { return compiler::volume_of(graph.types[id].shape); };
  return algebra.linearity == Linearity::additive && algebra.origin != Origin::rearranged &&
         !algebra.takes_part() && std::ranges::all_of(step.inputs, [&](ValueId id) {
           return 4 * volume(id) < volume(step.outputs[0]);
         });
}

// The arrays of the carry that change, and those that a step spreads over zeros, as the reverse of
// `total += x[0, 0]` does. Spread once outside the loop, they would have each step add every zero.
Flags worth_carrying(const Graph& step, std::size_t carries, std::size_t xs) {
  const ValueIds carry = part(step.inputs, 1, carries);
  Flags changes;
  for (std::size_t i = 0; i < carries; ++i) {
    changes.push_back(step.outputs[i] != carry[i]);
  }
  if (count_set(changes) == carries) {
    return changes;
  }
  const Flags moves = downstream(step, joined(ValueIds{step.inputs[0]}, chosen(carry, changes),
                                              part(step.inputs, 1 + carries, xs)));
  ValueIds spread_out;
  for (const Instruction& each : step.instructions) {
    if (!moves[each.outputs[0]] && spreads(step, each)) {
      spread_out.push_back(each.outputs[0]);
    }
  }
  include(changes, among(upstream(step, spread_out), carry));
  return changes;
}

}  // namespace

Tensors LoopOp::evaluate(const Tensors& inputs, const TensorTypes& types) const {
  return consume(inputs, types);
}

Tensors LoopOp::consume(Tensors inputs, const TensorTypes& types) const {
  if (kept_ != nullptr && kept_->are_from(inputs)) {
    return kept_->outputs();
  }
  const std::int64_t steps = most_steps(inputs);
  inputs.erase(inputs.begin(), inputs.begin() + static_cast<std::ptrdiff_t>(controls_));
  return runner_.run(steps, std::move(inputs), types);
}

Arrays LoopOp::for_derivative(const Arrays& inputs, const Flags& active) const {
  // A run that keeps its steps is repeated if it raises.
  if (kept_ != nullptr || traits().visible || !KeptSteps::are_worth_keeping(inputs)) {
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

bool LoopOp::has_run_clear(const Arrays& inputs) const {
  return kept_ != nullptr && kept_->are_clear() && kept_->are_from(inputs);
}

Arrays LoopOp::jvp(const Primal& primal, const Arrays& tangents) const {
  Arrays slopes = push_through_loop(loop(primal.inputs), trip(primal), part(tangents, controls_));
  slopes.resize(primal.outputs.size());
  return slopes;
}

Cotangents LoopOp::pull_back(const Primal& primal, const Cotangents& cotangents,
                             const Flags& wanted) const {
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
  return joined(Cotangents(controls_),
                reversal.pull_back(steps, stacks ? *stacks : reversal.joint().run_forward(steps)));
}

Arrays LoopOp::rewritten(const Arrays& inputs, Replay rewrite) const {
  const Loop own = loop(inputs);
  const auto step = [&](const Array& number, const Arrays& carry, const Arrays& rows) {
    return own.layout.split(rewrite(own.graph, own.step_inputs(number, carry, rows)));
  };
  return with_step(inputs, own.init(), own.xs(), stage_step(name(), own.init(), own.xs(), step))
      .flat();
}

Arrays LoopOp::simplify(const Arrays& inputs) const {
  const auto plainly = [](const Graph& graph, const Arrays& own) { return replay(graph, own); };
  return has_equal_captures(loop(inputs)) ? rewritten(inputs, plainly) : Arrays();
}

Flags LoopOp::needed_inputs(const Flags& needed) const {
  return joined(Flags(controls_, true), needs(needed).operands());
}

Arrays LoopOp::pruned(const Arrays& inputs, const Flags& needed) const {
  return prune_loop(loop(inputs), needs(needed),
                    [&](const Arrays& init, const Arrays& xs, StagedStep step) {
                      return with_step(inputs, init, xs, std::move(step));
                    });
}

bool LoopOp::holds_same(const Op& other) const {
  const auto* twin = dynamic_cast<const LoopOp*>(&other);
  const auto counts = [](const LoopLayout& own) {
    return std::tie(own.carries, own.xs, own.ys, own.sums);
  };
  return twin != nullptr && counts(runner_.layout()) == counts(twin->runner_.layout()) &&
         is_same_graph(runner_.body().graph(), twin->runner_.body().graph());
}

Degrees LoopOp::degrees(const Degrees& inputs) const {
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

Arrays LoopOp::join(const Arrays& inputs, const Loop& other) const {
  return join_steps(loop(inputs), other,
                    [&](const Arrays& init, const Arrays& xs, StagedStep step) {
                      return with_step(inputs, init, xs, std::move(step));
                    });
}

Loop LoopOp::loop(const Arrays& inputs) const {
  return {name(), runner_.body().graph(), runner_.layout(), part(inputs, controls_)};
}

LoopNeeds LoopOp::needs(const Flags& needed) const {
  return {runner_.body().graph(), runner_.layout(), needed};
}

LoopValues apply_lean(Arrays init, const Arrays& xs, StagedStep step,
                      FunctionRef<Arrays(StagedStep&, const Arrays&)> apply) {
  const Graph& graph = step.graph;
  const Flags changes = worth_carrying(graph, init.size(), xs.size());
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

}  // namespace pullback::detail
