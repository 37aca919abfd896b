#include "pullback/graph/visible.h"

#include <utility>

#include "pullback/graph/rewritable.h"
#include "pullback/graph/trace.h"

namespace pullback::detail {
namespace {

thread_local bool silent = false;

}  // namespace

Silence::Silence(bool is_silent) : outer_(std::exchange(silent, is_silent)) {}
Silence::~Silence() { silent = outer_; }
bool Silence::holds() { return silent; }

ValueIds visible_values(const Graph& graph) {
  ValueIds values;
  for (const Instruction& step : graph.instructions) {
    if (step.op->traits().visible) {
      values.insert(values.end(), step.outputs.begin(), step.outputs.end());
    }
  }
  return values;
}

Arrays apply_unseen(const Op& op, const Arrays& inputs) {
  const auto* holder = dynamic_cast<const Rewritable*>(&op);
  if (holder == nullptr) {
    return {inputs[0]};
  }
  const Silence silence;
  return holder->rewritten(
      inputs, [](const Graph& graph, const Arrays& own) { return replay(graph, own); });
}

void require_visible_allowed() {
  for (const Trace* trace = innermost_trace(); trace != nullptr; trace = trace->parent.get()) {
    if (trace->caller == "root" || trace->caller.starts_with("ode.")) {
      throw TraceError(
          "debug.print: the functions of `", trace->caller, "` cannot print, since the solver ",
          "runs them in pieces, at trial points and on several threads. Print what it returns, or ",
          "call the function yourself at the point in doubt. In a solve, `has_aux` gives any "
          "inner ",
          "value at the output times.");
    }
  }
}

Arrays apply_seen_if(const Array& active, const Op& op, const Arrays& inputs) {
  const auto* holder = dynamic_cast<const Rewritable*>(&op);
  if (holder == nullptr) {
    return op.when(active, inputs);
  }
  return holder->rewritten(inputs, [&](const Graph& graph, const Arrays& own) {
    return replay_seen_if(active, graph, own);
  });
}

Arrays replay_seen_if(const Array& active, const Graph& graph, const Arrays& inputs) {
  return replay(graph, inputs, [&](const Instruction& step, Arrays operands) {
    return step.op->traits().visible ? apply_seen_if(active, *step.op, operands)
                                     : apply_op(step.op, std::move(operands));
  });
}

}  // namespace pullback::detail
