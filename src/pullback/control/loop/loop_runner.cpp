#include "pullback/control/loop/loop_runner.h"

#include <algorithm>
#include <utility>

#include "pullback/control/loop/step_sum.h"
#include "pullback/core/host.h"
#include "pullback/graph/debug_nans.h"
#include "pullback/graph/formula.h"
#include "pullback/graph/graph_op.h"
#include "pullback/graph/lists.h"
#include "pullback/transforms/simplify.h"

namespace pullback::detail {
namespace {

Tensor row_of(const Tensor& x, std::int64_t number) {
  return x.view(part(x.dims(), 1), part(x.strides(), 1), number * x.stride(0));
}

// With the graphs that its operations hold, as they are compiled.
std::string listing(const Graph& graph) {
  std::string lines = text("inputs ", declarations_text(graph, graph.inputs), "\n");
  for (const Instruction& instruction : graph.instructions) {
    lines += text(to_text(graph, instruction), "\n");
    if (const auto* holder = dynamic_cast<const GraphOp*>(instruction.op.get())) {
      for (const Graph* held : holder->graphs()) {
        lines += indented(listing(simplify(*held)));
      }
    }
  }
  return text(lines, "outputs ", values_text(graph, graph.outputs), "\n");
}

}  // namespace

LoopFormula LoopRunner::formula() const {
  const auto [carries, xs, ys, sums] = layout_;
  const bool is_while = body_.graph().outputs.size() > carries + ys + sums;
  return {&body_.graph(), carries, xs, ys, sums, reverse_, is_while};
}

const std::optional<NativeLoop>& LoopRunner::native() const {
  return native_.get([this] { return compile(formula()); });
}

const LoopParts* LoopRunner::parts() const {
  const std::optional<NativeLoop>& whole = native();
  return parts_.get([&] { return whole ? LoopParts::of(formula(), *whole) : nullptr; }).get();
}

Tensors LoopRunner::run(std::int64_t steps, Tensors operands, const TensorTypes& types) const {
  const auto [carries, xs, ys, sums] = layout_;
  LoopState state{.steps = steps, .reverse = reverse_, .operands = std::move(operands)};
  for (std::size_t i = carries; i < carries + xs; ++i) {
    state.operands[i] = state.operands[i].dense("scan");
  }
  for (const TensorType& type : part(types, carries, ys)) {
    state.ys.push_back(type.dims[0] == steps ? Tensor::empty(type)
                                             : Tensor::zeros(type.dtype, type.dims));
  }
  for (const TensorType& type : part(types, carries + ys, sums)) {
    state.sums.push_back(Tensor::zeros(type.dtype, {}).view(type.dims, Dims(type.dims.size())));
  }
  if (steps > 0 && !is_debugging_nans() && parts() != nullptr) {
    parts()->advance(state);
  }
  if (state.taken < steps && !is_debugging_nans() && native()) {
    native()->advance(state);
  }
  if (state.taken < state.steps) {
    advance_by_plan(state);
  }
  Tensors results = joined(part(state.operands, 0, carries), state.ys, state.sums);
  if (results.size() < types.size()) {
    results.push_back(Tensor::scalar(state.taken));
  }
  return results;
}

void LoopRunner::advance_by_plan(LoopState& state) const {
  const auto [carries, xs, ys, sums] = layout_;
  const Plan& plan = body_.plan();
  std::vector<StepSum> totals(state.sums.begin(), state.sums.end());
  while (state.taken < state.steps) {
    host::poll_interrupt();
    const std::int64_t number = state.number();
    Tensors inputs;
    inputs.reserve(1 + state.operands.size());
    inputs.push_back(Tensor::scalar(number));
    // The plan is the carry's only holder, so that it can update it in place.
    for (std::size_t i = 0; i < state.operands.size(); ++i) {
      Tensor& x = state.operands[i];
      inputs.push_back(i < carries ? std::move(x) : i < carries + xs ? row_of(x, number) : x);
    }
    Tensors outputs = plan.run(std::move(inputs));
    auto output = outputs.begin();
    for (std::size_t i = 0; i < carries; ++i) {
      state.operands[i] = std::move(*output++);
    }
    for (const Tensor& y : state.ys) {
      row_of(y, number).assign((output++)->dense("scan"));
    }
    for (StepSum& total : totals) {
      total.add(*output++);
    }
    ++state.taken;
    if (output != outputs.end() && !output->item<bool>()) {
      state.steps = state.taken;
    }
  }
  std::transform(totals.begin(), totals.end(), state.sums.begin(),
                 [](StepSum& total) { return total.take(); });
}

std::string LoopRunner::describe() const {
  if (parts() != nullptr) {
    return text("native loop:\n", indented(listing(body_.plan().graph()) + parts()->describe()));
  }
  if (!native() || !native()->has_short_steps()) {
    return text("each step:\n", indented(body_.plan().describe()));
  }
  return text("native loop:\n", indented(listing(body_.plan().graph()) + native()->describe()));
}

}  // namespace pullback::detail
