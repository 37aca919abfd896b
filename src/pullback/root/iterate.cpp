#include "pullback/root/iterate.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "pullback/core/host.h"
#include "pullback/core/lazy.h"
#include "pullback/core/thread_pool.h"
#include "pullback/graph/stage.h"
#include "pullback/ir/literals.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/families.h"
#include "pullback/root/lane_loop.h"
#include "pullback/runtime/plan.h"
#include "pullback/transforms/simplify.h"

namespace pullback::detail {
namespace {

// A step takes about 0.08 ms to compile. Alone, a loop can fall back on a plan. Inside a larger
// program, all of that would have to.
constexpr std::int64_t own_step_budget = 8000;
constexpr std::int64_t nested_step_budget = 40'000;
// Nothing can interrupt a loop inside a kernel, so one that may be longer stays outside.
constexpr std::int64_t most_nested_iterations = 10'000;

// Inputs: the state, and what the step captures. All have the axes of the members first.
class Iterate final : public Named<"iterate", FlatOp> {
 public:
  Iterate(Graph graph, std::int64_t max_steps) : graph_(std::move(graph)), max_steps_(max_steps) {}

  // Only applications of this very loop are merged.
  std::string attributes() const override { return text("root search ", number_); }
  OpTraits traits() const override {
    return {.mergeable = true, .fallible = is_fallible(graph_), .long_running = true};
  }
  Algebra algebra() const override { return {.arbitrary = true}; }

  ArrayTypes infer(const Arrays& inputs) const override {
    return types_of({inputs.begin(), inputs.begin() + std::ssize(graph_.outputs)});
  }

  Tensors evaluate(const Tensors& inputs, const TensorTypes& types) const override {
    Tensors outputs;
    for (const TensorType& type : types) {
      outputs.push_back(Tensor::empty(type));
    }
    const std::int64_t members = inputs[0].size();
    const auto& lanes =
        lanes_.get([&] { return LaneLoop::unroll(graph_, max_steps_, own_step_budget); });
    if (members > 0 && !(lanes && lanes->run(inputs, outputs))) {
      const Plan& plan = plan_.get([this] { return Plan(graph_); });
      parallel_for(members, [&](std::int64_t member) { run(plan, inputs, outputs, member); });
    }
    return outputs;
  }

  ScalarArrays unroll(ScalarProgram& program, const ScalarArrays& inputs,
                      const TensorTypes& /*types*/) const override {
    if (max_steps_ > most_nested_iterations) {
      return {};
    }
    const auto& loop =
        nested_.get([&] { return LaneLoop::unroll(graph_, max_steps_, nested_step_budget); });
    return loop ? loop->emit(program, inputs) : ScalarArrays();
  }

  Arrays when(const Array& active, const Arrays& inputs) const override {
    Arrays masked = inputs;
    masked[0] = where(active, inputs[0], -1);
    return apply_op(shared_from_this(), std::move(masked));
  }

 private:
  void run(const Plan& plan, const Tensors& inputs, const Tensors& outputs,
           std::int64_t member) const {
    const int axes = inputs[0].rank();
    Tensors values;
    for (const Tensor& input : inputs) {
      values.push_back(member_of(input, axes, member));
    }
    while (values[status_slot].item<std::int64_t>() == 0) {
      try {
        const Tensors next = plan.run(values);
        std::copy(next.begin(), next.end(), values.begin());
      } catch (const Error& error) {
        const auto retreat = values[retreat_slot].item<double>();
        if (retreat == 0 || !is_caused_by_numbers(error.kind())) {
          throw;
        }
        const std::int64_t steps = values[steps_slot].item<std::int64_t>() + 1;
        values[status_slot] = Tensor::scalar(steps < max_steps_ ? 0 : out_of_steps);
        values[steps_slot] = Tensor::scalar(steps);
        values[retreat_slot] = Tensor::scalar(retreat * retreat_factor);
      }
    }
    for (std::size_t k = 0; k < outputs.size(); ++k) {
      member_of(outputs[k], axes, member).assign(values[k].dense("root"));
    }
  }

  static inline std::atomic<std::int64_t> count = 0;

  std::int64_t number_ = ++count;
  Graph graph_;
  std::int64_t max_steps_;
  Lazy<std::optional<LaneLoop>> lanes_;
  Lazy<std::optional<LaneLoop>> nested_;
  Lazy<Plan> plan_;
};

bool is_written_into_code(const Constant& constant) {
  const Array& x = constant.value;
  return !is_floating(x.dtype()) || (x.rank() == 0 && stays_literal(x.item()));
}

}  // namespace

Tensor member_of(const Tensor& x, int axes, std::int64_t member) {
  std::int64_t offset = 0;
  for (int axis = axes - 1; axis >= 0; member /= x.dim(axis--)) {
    offset += member % x.dim(axis) * x.stride(axis);
  }
  return x.view({x.dims().begin() + axes, x.dims().end()},
                {x.strides().begin() + axes, x.strides().end()}, offset);
}

bool is_caused_by_numbers(ErrorKind kind) {
  return kind == ErrorKind::index || kind == ErrorKind::linalg || kind == ErrorKind::root ||
         kind == ErrorKind::solve || kind == ErrorKind::value;
}

Arrays iterate(ArraysFunction step, const Arrays& state, std::int64_t max_steps) {
  const Staged staged = stage("root", types_of(state), step);
  Graph graph = simplify(staged.graph);
  Arrays inputs = state;
  inputs.insert(inputs.end(), staged.captures.begin(), staged.captures.end());
  // The loop has no port for constants, so that they come in with the rest.
  for (const Constant& constant : graph.constants) {
    if (!is_written_into_code(constant)) {
      graph.inputs.push_back(constant.id);
      inputs.push_back(constant.value);
    }
  }
  std::erase_if(graph.constants, [](const Constant& each) { return !is_written_into_code(each); });
  return apply_op(std::make_shared<Iterate>(std::move(graph), max_steps), std::move(inputs));
}

}  // namespace pullback::detail
