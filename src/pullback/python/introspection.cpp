// What the tests need to see of the engine's insides.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "pullback/codegen/kernel_cache.h"
#include "pullback/compiler/members.h"
#include "pullback/core/memory.h"
#include "pullback/core/memory_use.h"
#include "pullback/graph/parts.h"
#include "pullback/graph/stage.h"
#include "pullback/ode/system/counts.h"
#include "pullback/python/bindings.h"
#include "pullback/runtime/jit.h"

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
std::optional<ArrayList> run_unrolled(nb::handle f, const ArrayList& given) {
  const Arrays args = detail::split_parts(given);
  std::vector<double> rows;
  detail::MemberLayout layout;
  for (const Array& arg : args) {
    layout.inputs.push_back({0, std::ssize(rows)});
    const Tensor x = arg.value().contiguous();
    dispatch(x.dtype(), [&]<class T>(T) {
      std::transform(x.data<T>(), x.data<T>() + x.size(), std::back_inserter(rows),
                     detail::repacked<double, T>);
    });
  }
  layout.ports = {std::ssize(rows)};
  const Function function = to_function(f);
  detail::Parts parts;
  const detail::Staged staged = detail::stage(
      "a test", detail::types_of(args), detail::on_parts(function, detail::Parts(given), parts));
  const auto compiled = detail::compile(staged.graph, layout, {100'000});
  if (compiled == nullptr) {
    return std::nullopt;
  }
  ScalarProgram& program = compiled->program;
  std::vector<void*> ports{rows.data(), compiled->constants.data()};
  ArrayList results;
  for (const ScalarArray& output : compiled->outputs) {
    const Tensor result = Tensor::empty(output.type);
    const int port = program.add_port({result.dtype(), static_cast<std::int32_t>(result.size())});
    for (int i = 0; i < result.size(); ++i) {
      program.store(port, i, output.elements[i]);
    }
    ports.push_back(result.mutable_data());
    results.emplace_back(result);
  }
  detail::compile_kernel(program, {}).run(ports.data(), 1);
  return ArrayList{parts.join(results)};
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
