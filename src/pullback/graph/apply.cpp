// Applying an operation: the one place where it is decided what runs now and what is recorded.
#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <utility>

#include "pullback/core/float_mode.h"
#include "pullback/core/host.h"
#include "pullback/graph/algebra.h"
#include "pullback/graph/consumer.h"
#include "pullback/graph/debug_nans.h"
#include "pullback/graph/decisions.h"
#include "pullback/graph/leaks.h"
#include "pullback/graph/node.h"
#include "pullback/graph/op.h"
#include "pullback/graph/parts.h"
#include "pullback/graph/trace.h"
#include "pullback/graph/visible.h"

namespace pullback {
namespace detail {
namespace {

// Below this many elements, handing over the host's lock costs more than the work.
constexpr double unlock_size = 1 << 14;

bool is_integer_scalar(const Array& x) { return x.rank() == 0 && !is_floating(x.dtype()); }

// A staged node is replayed before any outer trace looks at it, so it drops their bits.
Levels within_stage(Levels levels, const Trace& innermost) {
  const Levels stage = std::bit_floor(levels & innermost.staging);
  return stage == 0 ? levels : levels & ~(stage - 1);
}

// As a double, since sizes are not checked until the operation runs.
double elements_of(const Dims& dims) {
  return std::accumulate(dims.begin(), dims.end(), 1.0, std::multiplies<double>());
}

Tensors evaluate_now(const Op& op, const Arrays& inputs, const ArrayTypes& types) {
  double largest = 0;
  Tensors values;
  values.reserve(inputs.size());
  for (const Array& input : inputs) {
    values.push_back(output_of(input).value);
    largest = std::max(largest, elements_of(values.back().dims()));
  }
  TensorTypes fixed;
  fixed.reserve(types.size());
  for (const ArrayType& type : types) {
    fixed.push_back({type.dtype, fixed_dims(type.shape)});
    largest = std::max(largest, elements_of(fixed.back().dims));
  }
  if (is_debugging_nans()) {
    return evaluate_marking_nans(op, values, fixed, current_line());
  }
  if (largest < unlock_size && !op.traits().long_running) {
    return evaluate_op(op, std::move(values), fixed);
  }
  const host::Unlocked unlocked;
  return evaluate_op(op, std::move(values), fixed);
}

// Whether a branch or loop body must hold an application that does not depend on its arguments.
bool must_keep(const Trace& keeper, const OpTraits& traits, const Arrays& inputs, Levels levels) {
  const bool is_branch = keeper.keep == Keep::everything;
  if (levels == 0) {
    return is_branch && traits.long_running;
  }
  return traits.fallible ||
         (is_branch && !std::all_of(inputs.begin(), inputs.end(), is_integer_scalar));
}

// Whether the branch is in a loop, and all of `levels` are outside that.
bool leaves_a_loop(const Trace& branch, Levels levels) {
  for (const Trace* trace = branch.parent.get(); trace != nullptr; trace = trace->parent.get()) {
    if (trace->keep == Keep::fallible) {
      return levels < trace->bit();
    }
  }
  return false;
}

// The innermost of those that must hold it. What leaves a loop stays in the branch around the loop.
const Trace* keeper_of(const Trace* keeper, const OpTraits& traits, const Arrays& inputs,
                       Levels levels) {
  while (keeper != nullptr && !must_keep(*keeper, traits, inputs, levels)) {
    keeper = keeper->parent != nullptr && levels != 0 ? keeper->parent->keeper : nullptr;
  }
  return keeper;
}

Arrays apply_for_derivative(const Op& op, const Arrays& inputs, Levels derivatives) {
  Flags active(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    active[i] = (live_levels(inputs[i]) & derivatives) != 0;
  }
  return op.for_derivative(inputs, active);
}

struct InputTraces {
  Levels running = 0;             // Those that any of the inputs depends on.
  const Array* leaked = nullptr;  // An input that has outlived all of its own.
};

InputTraces traces_of(std::span<const Array> inputs) {
  InputTraces traces;
  for (const Array& input : inputs) {
    const Levels own = live_levels(input);
    traces.running |= own;
    if (own == 0 && output_of(input).levels != 0) {
      traces.leaked = &input;
    }
  }
  return traces;
}

// A comparison has no derivative to lose.
void require_no_leak(const InputTraces& traces, DType result) {
  if (traces.leaked != nullptr && is_floating(result)) {
    refuse_leaked(*traces.leaked);
  }
}

thread_local std::uint64_t decisions = 0;

// Integers and bools have no derivative.
Levels levels_for(DType dtype, Levels levels) {
  if (levels == 0 || is_floating(dtype)) {
    return levels;
  }
  const Levels derivatives = innermost_trace()->derivatives;
  decisions += (levels & derivatives) != 0 ? 1 : 0;
  return levels & ~derivatives;
}

std::shared_ptr<Node> node_of(ArrayTypes types, Tensors values, Levels levels) {
  const auto output = [&](std::size_t i) {
    const Levels own = levels_for(types[i].dtype, levels);
    return Output{std::move(types[i]), std::move(values[i]), own};
  };
  if (types.size() == 1) {
    return make_node(output(0));
  }
  auto node = std::make_shared<Node>(types.size());
  for (std::size_t i = 0; i < types.size(); ++i) {
    node->outputs[i] = output(i);
  }
  return node;
}

void record(Node& node, const OpPtr& op, Arrays inputs, Levels levels) {
  node.op = op;
  node.inputs = std::move(inputs);
  enter_in_trace(node, levels);
}

template <class Application>
auto at_users_line(const Application& application) {
  try {
    return application();
  } catch (Error& error) {
    error.locate(current_line());
    throw;
  }
}

Arrays apply_to_parts(const Op& op, const Arrays& inputs) {
  Arrays outputs = op.on_complex(inputs);
  for (std::size_t i = 0; i < inputs.size() && outputs.empty(); ++i) {
    require_real(op.name(), inputs[i]);
  }
  return outputs;
}

Arrays apply(const OpPtr& op, Arrays inputs) {
  if (any_complex(inputs)) {
    return apply_to_parts(*op, inputs);
  }
  const InputTraces traces = traces_of(inputs);
  Levels levels = traces.running;
  bool known = std::all_of(inputs.begin(), inputs.end(), std::mem_fn(&Array::has_value));
  const OpTraits traits = op->traits();
  if (traits.visible) {
    if (Silence::holds()) {
      return apply_unseen(*op, inputs);
    }
    require_visible_allowed();
  }
  const Trace* innermost = innermost_trace();
  const Trace* keeper = innermost != nullptr ? innermost->keeper : nullptr;
  const Levels derivatives = innermost != nullptr ? innermost->derivatives : 0;
  // A slice is free. In a branch, its cotangent would cost each step of the loop the whole array.
  if (keeper != nullptr && keeper->keep == Keep::everything && leaves_a_loop(*keeper, levels) &&
      op->algebra().origin == Origin::sliced) {
    keeper = nullptr;
  }
  if (const Trace* holder = keeper_of(keeper, traits, inputs, levels)) {
    levels |= holder->bit();
    known = false;
  }
  if (traits.never_folds && innermost != nullptr && innermost->staging != 0) {
    levels |= std::bit_floor(innermost->staging);
    known = false;
  }
  if (levels != 0) {
    levels = within_stage(levels, *innermost) & ~(traits.blocks_derivatives ? derivatives : 0);
  }
  if ((levels & derivatives) != 0) {
    if (Arrays outputs = apply_for_derivative(*op, inputs, levels & derivatives);
        !outputs.empty()) {
      return outputs;
    }
  }

  ArrayTypes types = op->infer(inputs);
  for (const ArrayType& type : types) {
    require_no_leak(traces, type.dtype);
  }
  Tensors values(known ? 0 : types.size());
  try {
    if (known) {
      values = evaluate_now(*op, inputs, types);
    }
  } catch (const Error&) {
    if (keeper == nullptr || !traits.fallible) {
      throw;
    }
    // It fails on constants, in code that may never run.
    levels = within_stage(levels | keeper->bit(), *innermost);
    values.resize(types.size());
  }

  const std::shared_ptr<Node> node = node_of(std::move(types), std::move(values), levels);
  Levels recorded = 0;
  for (const Output& output : node->outputs) {
    recorded |= output.levels;
  }
  Arrays outputs = outputs_of(node);
  if (recorded != 0) {
    record(*node, op, std::move(inputs), recorded);
    // What depends on a linear trace is only transposed, and never runs.
    if (traits.effect && (recorded & innermost->staging) != 0 &&
        (recorded & ~(innermost->staging | innermost->derivatives)) == 0) {
      trace_of(recorded & innermost->staging).effects.push_back(outputs[0]);
    }
  }
  return outputs;
}

}  // namespace

std::uint64_t decisions_made() { return decisions; }

bool evaluates_plainly() {
  const Trace* innermost = innermost_trace();
  return (innermost == nullptr || innermost->keeper == nullptr) && !is_debugging_nans();
}

Array apply_evaluated(const OpPtr& op, std::span<const Array> inputs, Tensor value) {
  const Levels levels = at_users_line([&] {
    const InputTraces traces = traces_of(inputs);
    require_no_leak(traces, value.dtype());
    return levels_for(value.dtype(), traces.running);
  });
  std::shared_ptr<Node> node = make_node(std::move(value));
  if (levels != 0) {
    node->outputs[0].levels = levels;
    record(*node, op, {inputs.begin(), inputs.end()}, levels);
  }
  return {std::move(node), 0};
}

Tensors evaluate_op(const Op& op, Tensors inputs, const TensorTypes& types) {
  const StandardFloatMode float_mode;
  for (Tensor& input : inputs) {
    if (input.slices() != nullptr && !op.traits().reads_slices) {
      input = input.dense(op.name());
    }
  }
  const auto* consumer = op.traits().long_running ? dynamic_cast<const Consumer*>(&op) : nullptr;
  Tensors outputs = consumer != nullptr ? consumer->consume(std::move(inputs), types)
                                        : op.evaluate(inputs, types);
  const auto fits = [](const Tensor& output, const TensorType& type) {
    return output.defined() && output.dtype() == type.dtype && output.dims() == type.dims;
  };
  if (!std::equal(outputs.begin(), outputs.end(), types.begin(), types.end(), fits)) {
    throw TypeError(op.name(), ": `evaluate` did not return the types that `infer` promised.");
  }
  return outputs;
}

}  // namespace detail

Arrays apply_op(const OpPtr& op, Arrays inputs) {
  return detail::at_users_line([&] { return detail::apply(op, std::move(inputs)); });
}

}  // namespace pullback
