#include "pullback/control/loop/kept_steps.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "pullback/control/loop/loop_reverse.h"
#include "pullback/control/loop/stacking_while.h"
#include "pullback/core/host_errors.h"
#include "pullback/graph/leaks.h"
#include "pullback/graph/lists.h"
#include "pullback/graph/trace.h"
#include "pullback/ops/shape/create.h"
#include "pullback/transforms/hazards.h"
#include "pullback/transforms/merger.h"
#include "pullback/transforms/trial_run.h"

namespace pullback::detail {
namespace {

Tensors numbers_of(const Arrays& arrays) {
  Tensors numbers;
  for (const Array& x : arrays) {
    numbers.push_back(output_of(x).value);
  }
  return numbers;
}

// In the surroundings that a tape gives to the rule of a loop which has no hazard. A user's rule
// that raises is no fault yet, since the loop may never be pulled back.
Residuals residuals_of(const Loop& loop, const ArrayTypes& types, const Flags& active) try {
  const RulesScope rules;
  const SurroundingsScope scope({.heeds_kinks = true, .is_clear = true});
  Arrays cotangents;
  for (const ArrayType& type : types) {
    cotangents.push_back(is_floating(type.dtype) ? zeros(type.shape, type.dtype) : Array());
  }
  return LoopReversal(loop, cotangents, active).joint().residuals();
} catch (const std::exception& error) {
  if (host::is_interrupt(error)) {
    throw;
  }
  return {};
}

}  // namespace

bool KeptSteps::are_worth_keeping(const Arrays& inputs) {
  const Trace& trace = *innermost_trace();
  return trace.will_pull_back && trace.depth == 0 && evaluates_plainly() &&
         std::ranges::all_of(inputs, &Array::has_value);
}

std::shared_ptr<const KeptSteps> KeptSteps::of(const Arrays& inputs, const ArrayTypes& types,
                                               const Loop& loop, const Flags& active,
                                               std::int64_t least_steps, LoopMaker make) try {
  const Tensors operands = numbers_of(loop.operands);
  const Loop known{loop.name, loop.graph, loop.layout, {operands.begin(), operands.end()}};
  auto kept = std::make_shared<KeptSteps>();
  kept->inputs_ = numbers_of(inputs);
  kept->residuals_ = residuals_of(known, types, active);
  kept->are_clear_ = can_be_tried(loop.graph);
  const auto& [staged, count] = kept->residuals_;
  const auto rows = known_types(staged.graph, part(staged.graph.outputs, 0, count));
  if (count == 0 || !staged.captures.empty() || !rows || least_steps > most_early_steps(*rows)) {
    return nullptr;
  }
  const auto step = [&](const Array& number, const Arrays& carry, const Arrays& row) {
    const Arrays own = known.step_inputs(number, carry, row);
    LoopValues values = loop.layout.split(kept->are_clear_ ? replay_checked(loop.graph, own)
                                                           : replay(loop.graph, own));
    const Arrays residuals =
        replay(kept->residuals_.staged.graph, kept->residuals_.inputs(number, carry, row));
    values.ys = joined(values.ys, part(residuals, 0, kept->residuals_.count));
    return values;
  };
  LoopValues values =
      make(known.init(), known.xs(), stage_step(loop.name, known.init(), known.xs(), step));
  kept->stacks_ = part(values.ys, loop.layout.ys);
  values.ys.resize(loop.layout.ys);
  // The count of a while loop owns its stacks, which the result must not keep alive.
  if (values.control.defined()) {
    values.control = Array(values.control.value().copy());
  }
  kept->outputs_ = numbers_of(values.flat());
  return kept;
} catch (const Error&) {
  return nullptr;  // The loop then runs alone, and raises what is its own.
}

bool KeptSteps::are_from(const Tensors& inputs) const {
  return std::ranges::equal(inputs, inputs_, &Tensor::is);
}

bool KeptSteps::are_from(const Arrays& inputs) const {
  return std::ranges::none_of(inputs, &Array::is_traced) && are_from(numbers_of(inputs));
}

std::optional<Arrays> KeptSteps::stacks(const Loop& loop, const Residuals& wanted) const {
  std::optional<Arrays> found;
  const auto compare = [&](const Array& number, const Arrays& carry, const Arrays& rows) {
    Merger merger;
    const Arrays own =
        merger.replay(residuals_.staged.graph, residuals_.inputs(number, carry, rows));
    const Arrays theirs = merger.replay(wanted.staged.graph, wanted.inputs(number, carry, rows));
    Arrays stacks;
    for (std::size_t i = 0; i < theirs.size(); ++i) {
      const auto is_same = std::bind_front(is_same_value, theirs[i]);
      const auto place = static_cast<std::size_t>(std::ranges::find_if(own, is_same) - own.begin());
      if (place >= (i < wanted.count ? stacks_.size() : own.size())) {
        return LoopValues();
      }
      if (i < wanted.count) {
        stacks.push_back(stacks_[place]);
      }
    }
    found = std::move(stacks);
    return LoopValues();
  };
  stage_step(loop.name, loop.init(), loop.xs(), compare);
  return found;
}

}  // namespace pullback::detail
