#include "pullback/runtime/hopeful_plan.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "pullback/analysis/dependence.h"
#include "pullback/compiler/flow.h"
#include "pullback/core/lazy.h"
#include "pullback/graph/algebra.h"
#include "pullback/graph/debug_nans.h"
#include "pullback/graph/stage.h"
#include "pullback/graph/visible.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/precaution.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/transforms/forms.h"
#include "pullback/transforms/reach.h"
#include "pullback/transforms/simplify.h"

namespace pullback::detail {
namespace {

// A program that does touch a singular point compiles both plans, so a second one must save much:
// this many instructions, which take about half a second, and this share of them all.
constexpr double least_saved = 300;
constexpr double least_share = 0.4;
// Fewer than this never hold that many.
constexpr int least_precautions = 24;

// The graph with one more output: whether all is clear.
Graph with_verdict(const Graph& graph) {
  const std::vector<int> makers = makers_of(graph);
  Flags is_verdict(graph.types.size());
  Graph exposed = graph;
  for (const Instruction& step : graph.instructions) {
    if (is_precaution(*step.op)) {
      ValueId id = step.inputs[1];  // A batch has spread it over the mask.
      while (makers[id] >= 0 && graph.instructions[makers[id]].op->algebra().reshapes()) {
        id = graph.instructions[makers[id]].inputs[0];
      }
      if (!is_verdict[id]) {
        is_verdict[id] = true;
        exposed.outputs.push_back(id);
      }
    }
  }
  return restage(graph, [&](const Arrays& inputs) {
    Arrays outputs = replay(exposed, inputs);
    Array is_clear = true;
    for (; outputs.size() > graph.outputs.size(); outputs.pop_back()) {
      is_clear = both(is_clear, all(outputs.back()));
    }
    outputs.push_back(is_clear);
    return outputs;
  });
}

Graph without_precautions(const Graph& graph) {
  return restage(graph, [&](const Arrays& inputs) {
    return replay(graph, inputs, [](const Instruction& step, Arrays operands) -> Arrays {
      const Op& op = *step.op;
      if (is_precaution(op)) {
        return {full(op.infer(operands)[0].shape, false)};
      }
      if (op.algebra().mask_role == MaskRole::exposes &&
          is_everywhere(compact(operands[2]), false)) {
        const auto [dtype, shape] = op.infer(operands)[0];
        const bool is_zero = number_of(operands[0]) == 0.0;
        return {is_zero ? zeros(shape, dtype)
                        : broadcast_to(chain(operands[0], operands[1]), shape)};
      }
      return apply_op(step.op, std::move(operands));
    });
  });
}

double elements_of(const Graph& graph) {
  double elements = 0;
  for (const Instruction& step : graph.instructions) {
    elements += compiler::volume_of(graph.types[step.outputs[0]].shape);
  }
  return elements;
}

// The check may read a whole table, of which the program needs a few rows.
bool saves_much(const Graph& hopeful, const Graph& masked) {
  const auto count = static_cast<double>(masked.instructions.size());
  const double saved = count - static_cast<double>(hopeful.instructions.size());
  return saved >= std::max(least_saved, least_share * count) &&
         elements_of(hopeful) < elements_of(masked);
}

bool take_verdict(Tensors& outputs) {
  const bool is_clear = outputs.back().item<bool>();
  outputs.pop_back();
  return is_clear;
}

}  // namespace

struct HopefulPlan::Masked {
  Graph graph;
  Lazy<Plan> plan;
  // Whether the last run needed it. The next then begins with it.
  std::atomic<bool> is_expected = false;
};

HopefulPlan::HopefulPlan(const Graph& graph) {
  const auto precautions = std::ranges::count_if(
      graph.instructions, [](const Instruction& step) { return is_precaution(*step.op); });
  if (precautions >= least_precautions && !is_visible(graph)) {
    Graph masked = with_verdict(graph);
    if (const Graph hopeful = simplify(without_precautions(masked));
        saves_much(hopeful, simplify(graph))) {
      first_.emplace(hopeful);
      masked_ = std::make_shared<Masked>();
      masked_->graph = std::move(masked);
      return;
    }
  }
  first_.emplace(graph);
}

Tensors HopefulPlan::run(Tensors inputs) const {
  if (masked_ == nullptr) {
    return first_->run(std::move(inputs));
  }
  const auto masked = [this]() -> const Plan& {
    return masked_->plan.get([this] { return Plan(masked_->graph); });
  };
  const bool is_wary = masked_->is_expected || is_debugging_nans();
  Tensors outputs = (is_wary ? masked() : *first_).run(inputs);
  const bool is_clear = take_verdict(outputs);
  masked_->is_expected = !is_clear;
  if (is_clear == is_wary && !is_debugging_nans()) {
    outputs = (is_clear ? *first_ : masked()).run(std::move(inputs));
    outputs.pop_back();
  }
  return outputs;
}

}  // namespace pullback::detail
