// Both pieces are evaluated for one element, with the two sides of the comparison equal, and with
// an arbitrary number for each value that is not a smooth function of those.
#include "pullback/ode/problem/continuity.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "pullback/ode/problem/scattered.h"
#include "pullback/ops/arithmetic.h"
#include "pullback/ops/elementwise_op.h"

namespace pullback::detail::integration {
namespace {

constexpr int deepest_formula = 6;

class Boundary {
 public:
  Boundary(const Graph& graph, const Instruction& comparison)
      : graph_(graph), sides_(comparison.inputs) {
    level_ = constant(sides_[0]).value_or(constant(sides_[1]).value_or(scattered(sides_[0])));
  }

  // `id` is the comparison's result, or that as a number.
  [[nodiscard]] bool is_continuous_in(ValueId id) const {
    const auto holds = [id](const ValueIds& ids) { return std::count(ids.begin(), ids.end(), id); };
    const auto is_kink = [&](const Instruction& reader) {
      const std::string_view name = reader.op->name();
      const ValueIds& operands = reader.inputs;
      if (holds(operands) != 1) {
        return holds(operands) == 0;
      }
      if (name == "astype") {
        return is_continuous_in(reader.outputs[0]);
      }
      if (name == "multiply") {
        return sample(operands[0] == id ? operands[1] : operands[0], 0) == 0;
      }
      return name == "where" && operands[0] == id && is_floating(graph_.types[operands[1]].dtype) &&
             std::abs(sample(operands[1], 0) - sample(operands[2], 0)) < 1e-14;
    };
    return holds(graph_.outputs) == 0 &&
           std::all_of(graph_.instructions.begin(), graph_.instructions.end(), is_kink);
  }

 private:
  [[nodiscard]] std::optional<double> constant(ValueId id) const {
    for (const Constant& constant : graph_.constants) {
      if (constant.id == id && constant.value.rank() == 0) {
        return constant.value.item();
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] double sample(ValueId id, int depth) const {
    if (id == sides_[0] || id == sides_[1]) {
      return level_;
    }
    const auto maker =
        std::find_if(graph_.instructions.begin(), graph_.instructions.end(),
                     [id](const Instruction& step) { return step.outputs[0] == id; });
    if (maker == graph_.instructions.end() || depth == deepest_formula || !is_smooth(*maker)) {
      return constant(id).value_or(scattered(id));
    }
    Arrays operands;
    for (const ValueId operand : maker->inputs) {
      operands.push_back(astype(sample(operand, depth + 1), graph_.types[operand].dtype));
    }
    return apply_op(maker->op, operands)[0].item();
  }

  [[nodiscard]] bool is_smooth(const Instruction& step) const {
    const auto* op = dynamic_cast<const ElementwiseOp*>(step.op.get());
    const auto floating = [&](ValueId id) { return is_floating(graph_.types[id].dtype); };
    return op != nullptr && op->smoothness() == Smoothness::smooth && floating(step.outputs[0]) &&
           std::all_of(step.inputs.begin(), step.inputs.end(), floating);
  }

  const Graph& graph_;
  const ValueIds& sides_;
  double level_ = 0;
};

}  // namespace

bool makes_only_kinks(const Graph& graph, const Instruction& comparison) {
  return Boundary(graph, comparison).is_continuous_in(comparison.outputs[0]);
}

}  // namespace pullback::detail::integration
