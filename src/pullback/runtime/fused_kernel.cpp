#include "pullback/runtime/fused_kernel.h"

#include <algorithm>
#include <unordered_map>

#include "pullback/codegen/expand.h"
#include "pullback/core/stored_slices.h"
#include "pullback/ops/elementwise/elementwise_op.h"
#include "pullback/transforms/unroll.h"

namespace pullback::detail {
namespace {

// Rough cycles for one element, in a vector kernel.
std::int64_t cycles_each(const ScalarProgram& program) {
  std::int64_t quarters = 0;
  for (const ScalarProgram::Step& step : program.steps()) {
    quarters += step.primitive >= Primitive::exp ? 12 : 1;
  }
  return 1 + quarters / 4;
}

// The widest dtype that the program computes in decides how many lanes a register has. A maths
// function is one long chain of steps, so two registers' worth of lanes overlap better.
int lanes_for(const ScalarProgram& program) {
  const bool wide = std::any_of(program.steps().begin(), program.steps().end(),
                                [](const auto& step) { return size_of(step.dtype) == 8; });
  const bool calls = std::any_of(program.steps().begin(), program.steps().end(), is_call);
  return std::min(16, (calls ? 2 : 1) * native_lanes(wide ? DType::float64 : DType::float32));
}

}  // namespace

FusedKernel::FusedKernel(const Graph& graph, const Region& region, const Flags& escapes,
                         const Tensors& constants) {
  ScalarProgram program;
  std::unordered_map<ValueId, Scalar> scalars;
  const auto scalar_of = [&](ValueId id) {
    const auto [entry, is_new] = scalars.try_emplace(id);
    const ValueType& type = graph.types[id];
    if (is_new && type.shape.empty() && constants[id].defined() &&
        stays_literal(constants[id].item<double>())) {
      entry->second = program.literal(type.dtype, constants[id].item<double>());
    } else if (is_new) {
      entry->second = program.load(program.add_port({type.dtype, 1, type.shape.empty()}));
      inputs_.push_back(id);
    }
    return entry->second;
  };
  for (const int i : region.instructions) {
    const Instruction& instruction = graph.instructions[i];
    std::vector<Scalar> operands(instruction.inputs.size());
    std::transform(instruction.inputs.begin(), instruction.inputs.end(), operands.begin(),
                   scalar_of);
    // What is not elementwise is a sum: the kernel hands its terms to the loop.
    const auto* op = dynamic_cast<const ElementwiseOp*>(instruction.op.get());
    const ValueId output = instruction.outputs[0];
    scalars[output] = op != nullptr ? op->emit(operands) : operands[0];
    if (escapes[output]) {
      outputs_.push_back(output);
      dtypes_.push_back(graph.types[output].dtype);
      summed_.push_back(op == nullptr);
      names_ += text(names_.empty() ? "" : ", ", instruction.op->name());
    }
  }
  for (const ValueId id : outputs_) {
    program.store(program.add_port({graph.types[id].dtype}), 0, scalars[id]);
  }
  const ValueId first = graph.instructions[region.instructions[0]].outputs[0];
  kernel_ =
      compile_kernel(program, {.lanes = graph.types[first].shape.empty() ? 1 : lanes_for(program)});
  loop_ = {.kernel = kernel_.run,
           .lanes = kernel_.lanes,
           .uniform_scalars = true,
           .summed_axes = region.summed_axes,
           .cost = cycles_each(program)};
}

Tensors FusedKernel::run(const Tensors& inputs) const {
  const auto shaped =
      std::find_if(inputs.begin(), inputs.end(), [](auto& x) { return x.rank() > 0; });
  static const Dims scalar;
  const Dims& dims = shaped != inputs.end() ? shaped->dims() : scalar;
  if (!has_slices(inputs)) {
    return run_dense(inputs, dims, false);
  }
  return run_on_slices(inputs, dims, names_,
                       [this](const Tensors& dense, const Dims& own, bool keep_terms) {
                         return run_dense(dense, own, keep_terms);
                       });
}

Tensors FusedKernel::run_dense(const Tensors& inputs, const Dims& dims, bool keep_terms) const {
  Tensors outputs;
  std::vector<BlockOutput> targets;
  outputs.reserve(dtypes_.size());
  targets.reserve(dtypes_.size());
  for (std::size_t k = 0; k < dtypes_.size(); ++k) {
    const bool summed = summed_[k] && !keep_terms;
    Dims own(dims.begin(), dims.end() - (summed ? loop_.summed_axes : 0));
    targets.push_back({outputs.emplace_back(Tensor::empty(dtypes_[k], std::move(own))), summed});
  }
  run_blocks(loop_, dims, inputs, targets);
  return outputs;
}

}  // namespace pullback::detail
