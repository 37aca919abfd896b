#include "pullback/runtime/plan.h"

#include <optional>
#include <utility>

#include "pullback/core/float_mode.h"
#include "pullback/core/host.h"
#include "pullback/graph/debug_nans.h"
#include "pullback/graph/described.h"
#include "pullback/graph/graph_op.h"
#include "pullback/graph/node.h"
#include "pullback/runtime/fused_kernel.h"
#include "pullback/runtime/fusion.h"
#include "pullback/runtime/in_parts.h"
#include "pullback/transforms/simplify.h"

namespace pullback::detail {
namespace {

struct Step {
  Region region;
  std::optional<FusedKernel> kernel;
  ValueIds inputs;
  ValueIds outputs;
  // Whether this is the last read of each input, whose memory can then serve the next step.
  Flags last_read;
  // Those of the outputs, if none has a run-time size.
  std::optional<TensorTypes> fixed_types;
};

Flags escaping_values(const Graph& graph, const std::vector<Region>& regions) {
  Flags escapes(graph.types.size());
  std::vector<const Region*> makers(graph.types.size());
  for (const Region& region : regions) {
    for (const int i : region.instructions) {
      for (const ValueId id : graph.instructions[i].inputs) {
        escapes[id] = escapes[id] || makers[id] != &region;
      }
      makers[graph.instructions[i].outputs[0]] = &region;
    }
  }
  for (const ValueId id : graph.outputs) {
    escapes[id] = true;
  }
  return escapes;
}

// False if a size has no value yet. `types` keeps its memory from one step to the next.
bool find_types(const Graph& graph, const ValueIds& ids, const Tensors& values,
                TensorTypes& types) {
  types.resize(ids.size());
  for (std::size_t k = 0; k < ids.size(); ++k) {
    const ValueType& type = graph.types[ids[k]];
    types[k].dtype = type.dtype;
    types[k].dims.resize(type.shape.size());
    auto dim = types[k].dims.begin();
    for (const Extent& extent : type.shape) {
      if (!extent.is_fixed() && !values[extent.value].defined()) {
        return false;
      }
      *dim++ = extent.is_fixed() ? extent.fixed : values[extent.value].item<std::int64_t>();
    }
  }
  return true;
}

std::optional<TensorTypes> types_of(const Graph& graph, const ValueIds& ids,
                                    const Tensors& values) {
  TensorTypes types;
  return find_types(graph, ids, values, types) ? std::optional(std::move(types)) : std::nullopt;
}

}  // namespace

struct Plan::Steps {
  explicit Steps(const Graph& original)
      : simplified(simplify(original)),
        graph(with_rows_in_parts(simplified)),
        constants(graph.types.size()) {
    for (const Constant& constant : graph.constants) {
      constants[constant.id] = constant.value.value();
    }
    const std::vector<Region> regions = find_regions(graph);
    const Flags escapes = escaping_values(graph, regions);
    for (const Region& region : regions) {
      host::poll_interrupt();
      const Instruction& first = graph.instructions[region.instructions[0]];
      Step& step = steps.emplace_back(Step{region, {}, first.inputs, first.outputs});
      if (region.fused) {
        const FusedKernel& kernel = step.kernel.emplace(graph, region, escapes, constants);
        step.inputs = kernel.inputs();
        step.outputs = kernel.outputs();
      }
      step.fixed_types = types_of(graph, step.outputs, constants);
    }
    mark_last_reads();
  }

  void mark_last_reads() {
    Flags needed(graph.types.size());
    for (const ValueId id : graph.outputs) {
      needed[id] = true;
    }
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      step->last_read.resize(step->inputs.size());
      for (std::size_t k = step->inputs.size(); k-- > 0;) {
        const ValueId id = step->inputs[k];
        step->last_read[k] = !needed[id] && !graph.types[id].shape.empty();  // Sizes stay.
        needed[id] = true;
      }
    }
  }

  void run(Tensors& values) const {
    Tensors inputs;
    TensorTypes types;
    for (const Step& step : steps) {
      host::poll_interrupt();
      inputs.reserve(step.inputs.size());
      for (std::size_t k = 0; k < step.inputs.size(); ++k) {
        Tensor& value = values[step.inputs[k]];
        inputs.push_back(step.last_read[k] ? std::move(value) : value);
      }
      if (!step.kernel && !step.fixed_types) {
        find_types(graph, step.outputs, values, types);
      }
      Tensors outputs = evaluate(step, inputs, step.fixed_types ? *step.fixed_types : types);
      inputs.clear();
      for (std::size_t k = 0; k < outputs.size(); ++k) {
        values[step.outputs[k]] = std::move(outputs[k]);
      }
    }
  }

  // It may take the inputs away.
  Tensors evaluate(const Step& step, Tensors& inputs, const TensorTypes& types) const {
    const Instruction& first = graph.instructions[step.region.instructions[0]];
    try {
      return step.kernel ? step.kernel->run(inputs)
                         : evaluate_op(*first.op, std::move(inputs), types);
    } catch (Error& error) {
      error.locate(first.line);
      throw;
    }
  }

  // Without fusion, so that each NaN is marked by the operation that makes it.
  void run_marking_nans(Tensors& values) const {
    for (const Instruction& instruction : simplified.instructions) {
      host::poll_interrupt();
      Tensors inputs;
      for (const ValueId id : instruction.inputs) {
        inputs.push_back(values[id]);
      }
      const TensorTypes types = types_of(graph, instruction.outputs, values).value();
      try {
        const Tensors outputs =
            evaluate_marking_nans(*instruction.op, inputs, types, instruction.line);
        for (std::size_t k = 0; k < outputs.size(); ++k) {
          values[instruction.outputs[k]] = outputs[k];
        }
      } catch (Error& error) {
        error.locate(instruction.line);
        throw;
      }
    }
  }

  Graph simplified;
  Graph graph;        // As it runs, with the same numbers for its values.
  Tensors constants;  // By value.
  std::vector<Step> steps;
};

Plan::Plan(const Graph& graph) : steps_(std::make_shared<Steps>(graph)) {}

const Graph& Plan::graph() const { return steps_->simplified; }

Tensors Plan::run(Tensors inputs) const {
  const StandardFloatMode float_mode;
  Tensors values = steps_->constants;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    values[graph().inputs[i]] = std::move(inputs[i]);
  }
  const NanBoundary boundary;
  if (is_debugging_nans()) {
    steps_->run_marking_nans(values);
  } else {
    steps_->run(values);
  }
  Tensors outputs;
  outputs.reserve(graph().outputs.size());
  for (const ValueId id : graph().outputs) {
    outputs.push_back(values[id]);
  }
  return boundary.checked(std::move(outputs));
}

std::string Plan::describe() const {
  std::string lines = text("inputs ", declarations_text(graph(), graph().inputs), "\n");
  for (const Step& step : steps_->steps) {
    lines += step.kernel ? "fused kernel:\n" : "";
    for (const int i : step.region.instructions) {
      const Instruction& instruction = steps_->graph.instructions[i];
      lines += text(step.kernel ? "  " : "", to_text(graph(), instruction), "\n");
      if (const auto* holder = dynamic_cast<const GraphOp*>(instruction.op.get())) {
        lines += indented(holder->describe());
      } else if (const auto* op = dynamic_cast<const Described*>(instruction.op.get())) {
        lines += indented(op->describe(types_of(graph(), instruction.inputs, steps_->constants)));
      }
    }
  }
  return text(lines, "outputs ", values_text(graph(), graph().outputs), "\n");
}

}  // namespace pullback::detail
