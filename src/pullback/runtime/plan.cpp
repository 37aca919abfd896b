#include "pullback/runtime/plan.h"

#include "pullback/core/float_mode.h"
#include "pullback/graph/debug_nans.h"
#include "pullback/runtime/steps.h"
#include "pullback/transforms/simplify.h"

namespace pullback::detail {

Plan::Plan(const Graph& graph) : steps_(std::make_shared<Steps>(simplify(graph))) {}

const Graph& Plan::graph() const { return steps_->graph(); }

Tensors Plan::run(Tensors inputs) const {
  const StandardFloatMode float_mode;
  const NanBoundary boundary;
  return boundary.checked(steps_->run(std::move(inputs)));
}

std::string Plan::describe() const { return steps_->describe(); }

}  // namespace pullback::detail
