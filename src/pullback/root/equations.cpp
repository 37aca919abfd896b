#include "pullback/root/equations.h"

#include <algorithm>
#include <utility>

#include "pullback/linalg/lu.h"
#include "pullback/ops/approximate.h"
#include "pullback/transforms/jacobian.h"
#include "pullback/transforms/tape.h"

namespace pullback::detail::newton {
namespace {

Arrays evaluate(const Graph& graph, const Array& x, Arrays parameters) {
  parameters.insert(parameters.begin(), x);
  return replay(graph, parameters);
}

// Only in those that move: another may be a constant inside a function with a custom rule.
Tape tape_in_parameters(const Graph& graph, const Call& call) {
  const auto f = [&](const Arrays& own) { return evaluate(graph, call.results[0], own); };
  return {"root", f, call.args, call.moving};
}

}  // namespace

Equations::Equations(Graph graph) : graph_(std::make_shared<const Graph>(std::move(graph))) {}

Linearization Equations::linearize(const Array& x, const Arrays& parameters) const {
  const auto f = [&](const Arrays& own) { return evaluate(*graph_, own[0], parameters); };
  const Tape tape("root", f, {x}, {true});
  try {
    return {tape.outputs()[0], jacobian(Mode::forward, tape, {x}, 1)[0]};
  } catch (const TraceError&) {
    // A custom rule may have reverse mode alone.
    return {tape.outputs()[0], jacobian(Mode::reverse, tape, {x}, 1)[0]};
  }
}

// Differentiating f(x, p) = 0 gives f_x x_dot = -f_p p_dot. Both rules are evaluated at the root,
// which has them as its derivative, so they hold to any order.
Rule Equations::implicit_rule() const {
  const auto push = [self = *this](const Call& call, const Arrays& tangents) {
    const Array& x = call.results[0];
    const Array change = tape_in_parameters(*self.graph_, call).push_forward(tangents)[0];
    return Arrays{change.defined() ? -times(invert(self.linearize(x, call.args).jacobian), change)
                                   : Array()};
  };
  const auto pull = [self = *this](const Call& call, const Arrays& cotangents) {
    const Array& x = call.results[0];
    const Array inverse = invert(self.linearize(x, call.args).jacobian);
    const Cotangents pulled = tape_in_parameters(*self.graph_, call)
                                  .pull_back({-times(matrix_transpose(inverse), cotangents[0])});
    Arrays results(pulled.size());
    for (std::size_t i = 0; i < pulled.size(); ++i) {
      results[i] = pulled[i].values.defined() ? materialize(pulled[i], call.args[i]) : Array();
    }
    return results;
  };
  return {"root", push, pull};
}

double Equations::truncation_error() const {
  Tensors known(graph_->types.size());
  for (const Constant& constant : graph_->constants) {
    known[constant.id] = constant.value.value();
  }
  double largest = 0;
  for (const Instruction& instruction : graph_->instructions) {
    if (const auto* approximate = dynamic_cast<const Approximate*>(instruction.op.get())) {
      Tensors inputs;
      for (const ValueId id : instruction.inputs) {
        inputs.push_back(known[id]);
      }
      largest = std::max(largest, approximate->relative_accuracy(inputs));
    }
  }
  return largest;
}

// The search needs the inverse to judge its steps and the conditioning. The rules use it too, since
// in a product a zero cotangent silences a member that has failed, and in a solve it does not.
Array invert(const Array& matrix) {
  if (matrix.shape(0) == 1) {
    return 1 / matrix;
  }
  return linalg::detail::lu_solve(linalg::detail::factor_lu(matrix),
                                  eye(matrix.shape(0), matrix.dtype()));
}

Array times(const Array& matrix, const Array& vector) {
  return sum(chain(matrix, vector), Axes{-1});
}

}  // namespace pullback::detail::newton
