// What the two loop operations share. A while loop also gives the number of steps that it took, and
// its derivatives are those of a scan of that many.
#pragma once

#include <memory>
#include <utility>

#include "pullback/control/loop/kept_steps.h"
#include "pullback/control/loop/loop.h"
#include "pullback/control/loop/loop_runner.h"
#include "pullback/control/loop/loop_simplify.h"
#include "pullback/control/proven_degrees.h"
#include "pullback/graph/consumer.h"
#include "pullback/graph/formula.h"
#include "pullback/graph/graph_op.h"
#include "pullback/graph/rewritable.h"
#include "pullback/transforms/nested.h"
#include "pullback/transforms/trial_run.h"

namespace pullback::detail {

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

  [[nodiscard]] Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const final;
  [[nodiscard]] Tensors consume(Tensors inputs, const TensorTypes& types) const final;

  [[nodiscard]] Arrays for_derivative(const Arrays& inputs, const Flags& active) const override;
  [[nodiscard]] bool has_run_clear(const Arrays& inputs) const final;

  [[nodiscard]] Arrays jvp(const Primal& primal, const Arrays& tangents) const final;
  [[nodiscard]] Cotangents pull_back(const Primal& primal, const Cotangents& cotangents,
                                     const Flags& wanted) const final;

  [[nodiscard]] Arrays rewritten(const Arrays& inputs, Replay rewrite) const final;

  // Equal captures become one, so that the work on them can be merged.
  [[nodiscard]] Arrays simplify(const Arrays& inputs) const final;
  [[nodiscard]] Flags needed_inputs(const Flags& needed) const final;

  [[nodiscard]] Arrays pruned(const Arrays& inputs, const Flags& needed) const final;
  [[nodiscard]] bool holds_same(const Op& other) const final;

  [[nodiscard]] Degrees degrees(const Degrees& inputs) const final;

  void lower(Formula& formula) const final { formula.repeat(runner_.formula()); }

  [[nodiscard]] std::vector<const Graph*> graphs() const final { return {&runner_.body().graph()}; }
  [[nodiscard]] bool repeats() const final { return true; }
  [[nodiscard]] std::string describe() const final { return runner_.describe(); }

  [[nodiscard]] Loop loop(const Arrays& inputs) const final;

  [[nodiscard]] const LoopRunner& runner() const { return runner_; }

 protected:
  [[nodiscard]] virtual Trip trip(const Primal& primal) const = 0;
  // A loop with the controls among `inputs`, and other operands.
  [[nodiscard]] virtual LoopValues with_step(const Arrays& inputs, const Arrays& init,
                                             const Arrays& xs, StagedStep step) const = 0;
  // The same on known numbers, for a step with further `ys`. Those may be dropped.
  [[nodiscard]] virtual LoopValues with_stacks(const Arrays& inputs, const Arrays& init,
                                               const Arrays& xs, StagedStep step) const {
    return with_step(inputs, init, xs, std::move(step));
  }
  [[nodiscard]] virtual std::int64_t most_steps(const Tensors& inputs) const = 0;
  [[nodiscard]] virtual std::shared_ptr<LoopOp> copy() const = 0;

  [[nodiscard]] Arrays join(const Arrays& inputs, const Loop& other) const;

 private:
  [[nodiscard]] LoopNeeds needs(const Flags& needed) const;

  std::size_t controls_;
  LoopRunner runner_;
  std::shared_ptr<const KeptSteps> kept_;
};

// Applies a loop without the arrays of its carry that no step changes, which become captures, and
// without the rows that no step reads. So a table that rides in the carry is never copied, and its
// cotangent can be slices.
LoopValues apply_lean(Arrays init, const Arrays& xs, StagedStep step,
                      FunctionRef<Arrays(StagedStep&, const Arrays&)> apply);

}  // namespace pullback::detail
