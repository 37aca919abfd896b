#include "pullback/ops/compiled_elementwise.h"

#include <algorithm>
#include <unordered_set>

#include "pullback/codegen/lower.h"
#include "pullback/runtime/kernel_cache.h"

namespace pullback::detail {
namespace {

// Finding a kernel takes a few microseconds, and compiling it about ten milliseconds. This many
// calls of the C library take ten microseconds or more.
constexpr std::int64_t fewest_elements = 2048;
constexpr std::int64_t cycles_per_element = 5;

// Whether a plain loop takes this step one element at a time. Baseline x86-64 has no rounding.
bool resists_plain_vectors(const ScalarProgram::Step& step) {
  return is_call(step) || (step.primitive >= Primitive::floor && step.primitive <= Primitive::fma);
}

}  // namespace

bool run_compiled(const ElementwiseOp& op, const Tensors& inputs, const Tensor& output) {
  if (output.size() < fewest_elements) {
    return false;
  }
  thread_local std::unordered_set<BlockKernel> fast_already;
  const BlockKernel plain = op.plain_kernel(inputs);
  if (fast_already.contains(plain)) {
    return false;
  }
  ScalarProgram program;
  std::vector<Scalar> operands;
  operands.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    operands.push_back(program.load(program.add_port({input.dtype(), 1, input.rank() == 0})));
  }
  program.store(program.add_port({output.dtype()}), 0, op.emit(operands));
  if (std::ranges::none_of(program.steps(), resists_plain_vectors)) {
    fast_already.insert(plain);
    return false;
  }
  // A maths function is one long chain of steps, so two registers' worth of lanes overlap better.
  const int lanes = std::min(16, 2 * native_lanes(inputs[0].dtype()));
  const Kernel kernel = compile_kernel(program, {.lanes = lanes});
  run_blocks(
      {.kernel = kernel.run, .lanes = lanes, .uniform_scalars = true, .cost = cycles_per_element},
      output.dims(), inputs, {{output}});
  return true;
}

}  // namespace pullback::detail
