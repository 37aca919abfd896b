#include "pullback/ops/elementwise/compiled_elementwise.h"

#include <algorithm>
#include <unordered_map>

#include "pullback/codegen/expand.h"
#include "pullback/codegen/kernel_cache.h"

namespace pullback::detail {
namespace {

// A compile takes about ten milliseconds, which a thousand calls of this size repay.
constexpr std::int64_t fewest_elements = 2048;
constexpr std::int64_t cycles_per_element = 5;
constexpr std::size_t most_recent = 128;

// Whether a plain loop takes this step one element at a time. Baseline x86-64 has no rounding.
bool resists_plain_vectors(const ScalarProgram::Step& step) {
  return is_call(step) || step.primitive == Primitive::iterate ||
         step.primitive == Primitive::bitcast ||
         (step.primitive >= Primitive::floor && step.primitive <= Primitive::fma);
}

// Without code where the plain loop serves.
Kernel make_kernel(const ElementwiseOp& op, const Tensors& inputs, DType result) {
  ScalarProgram program;
  std::vector<Scalar> operands;
  operands.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    operands.push_back(program.load(program.add_port({input.dtype(), 1, input.rank() == 0})));
  }
  program.store(program.add_port({result}), 0, op.emit(operands));
  if (std::ranges::none_of(program.steps(), resists_plain_vectors)) {
    return {};
  }
  // A maths function is one long chain of steps, so two registers' worth of lanes overlap better.
  return compile_kernel(program, {.lanes = std::min(16, 2 * native_lanes(inputs[0].dtype()))});
}

// Writing the program again to look it up would take 15 microseconds for `erf`.
Kernel find_kernel(const ElementwiseOp& op, const Tensors& inputs, DType result) {
  thread_local std::unordered_map<std::string, Kernel> recent;
  std::string key = text(op.name(), " ", op.attributes());
  for (const Tensor& input : inputs) {
    key += {static_cast<char>(input.dtype()), static_cast<char>(input.rank() == 0)};
  }
  if (const auto found = recent.find(key); found != recent.end()) {
    return found->second;
  }
  Kernel kernel = make_kernel(op, inputs, result);
  if (recent.size() == most_recent) {
    recent.clear();
  }
  if (op.traits().mergeable) {  // Only then do its name and attributes identify it.
    recent.emplace(std::move(key), kernel);
  }
  return kernel;
}

}  // namespace

bool run_compiled(const ElementwiseOp& op, const Tensors& inputs, const Tensor& output) {
  const Kernel kernel =
      output.size() < fewest_elements ? Kernel() : find_kernel(op, inputs, output.dtype());
  if (kernel.run == nullptr) {
    return false;
  }
  run_blocks({.kernel = kernel.run,
              .lanes = kernel.lanes,
              .uniform_scalars = true,
              .cost = cycles_per_element},
             output.dims(), inputs, {{output}});
  return true;
}

}  // namespace pullback::detail
