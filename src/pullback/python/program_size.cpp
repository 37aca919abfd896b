// How large a traced program is, by which a fit judges what a further derivative would cost.
#include <nanobind/stl/pair.h>

#include <utility>

#include "pullback/compiler/flow.h"
#include "pullback/graph/graph_op.h"
#include "pullback/python/bindings.h"
#include "pullback/runtime/jit.h"

namespace pullback::python {
namespace {

// The operations, and the elements of their results. The step of a loop counts once.
std::pair<double, double> size_of_graph(const detail::Graph& graph) {
  auto operations = static_cast<double>(graph.instructions.size());
  double elements = 0;
  for (const detail::Instruction& step : graph.instructions) {
    for (const detail::ValueId id : step.outputs) {
      elements += detail::compiler::volume_of(graph.types[id].shape);
    }
    if (const auto* holder = dynamic_cast<const detail::GraphOp*>(step.op.get())) {
      for (const detail::Graph* inner : holder->graphs()) {
        const auto [own_operations, own_elements] = size_of_graph(*inner);
        operations += own_operations;
        elements += own_elements;
      }
    }
  }
  return {operations, elements};
}

const Bindings bindings([](nb::module_& module) {
  module.def("program_size", [](const detail::Executable& executable) {
    return size_of_graph(executable.graph());
  });
});

}  // namespace
}  // namespace pullback::python
