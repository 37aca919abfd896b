// What the tests need to see of the engine's insides.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "pullback/codegen/kernel_cache.h"
#include "pullback/ode/system/counts.h"
#include "pullback/core/memory.h"
#include "pullback/core/memory_use.h"
#include "pullback/graph/stage.h"
#include "pullback/python/bindings.h"
#include "pullback/runtime/jit.h"
#include "pullback/transforms/unroll.h"

namespace pullback::python {
namespace {

std::vector<std::string_view> operations_of(const detail::Executable& executable) {
  std::vector<std::string_view> names;
  for (const detail::Instruction& instruction : executable.graph().instructions) {
    names.push_back(instruction.op->name());
  }
  return names;
}

// `f(args)` as one kernel on scalars, if it unrolls.
std::optional<ArrayList> run_unrolled(nb::handle f, const ArrayList& args) {
  ScalarProgram program;
  Tensors buffers;
  const auto add_port = [&](const Tensor& buffer) {
    buffers.push_back(buffer);
    return program.add_port({buffer.dtype(), static_cast<std::int32_t>(buffer.size())});
  };
  detail::ConstantPool constants(program);
  ScalarArrays inputs;
  for (const Array& arg : args) {
    const int port = add_port(arg.value().contiguous());
    ScalarArray& input = inputs.emplace_back(ScalarArray{{arg.dtype(), buffers.back().dims()}, {}});
    for (int i = 0; i < buffers.back().size(); ++i) {
      input.elements.push_back(program.load(port, i));
    }
  }
  const detail::Staged staged = detail::stage("a test", detail::types_of(args), to_function(f));
  const auto outputs = detail::unroll(staged.graph, inputs, program, constants, 100'000);
  if (!outputs) {
    return std::nullopt;
  }
  ArrayList results;
  for (const ScalarArray& output : *outputs) {
    const int port = add_port(Tensor::empty(output.type));
    results.emplace_back(buffers.back());
    for (int i = 0; i < buffers.back().size(); ++i) {
      program.store(port, i, output.elements[i]);
    }
  }
  std::vector<double> numbers = constants.values();
  std::vector<void*> ports{numbers.data()};
  for (const Tensor& buffer : buffers) {
    ports.push_back(buffer.mutable_data());
  }
  detail::compile_kernel(program, {}).run(ports.data(), 1);
  return results;
}

const Bindings bindings([](nb::module_& module) {
  module.def("registered_operations", registered_ops);
  module.def("operations_of", operations_of);
  module.def("run_unrolled", run_unrolled);
  module.def("take_largest_allocation", detail::take_largest_allocation);
  module.def("bytes_allocated", detail::bytes_allocated);
  module.def("kernels_compiled", detail::kernels_compiled);
  module.def("routine_steps_built", detail::integration::routine_steps_built);
});

}  // namespace
}  // namespace pullback::python
