// How large a traced program is, by which a fit judges what a further derivative would cost.
#include <nanobind/stl/tuple.h>

#include <tuple>

#include "pullback/compiler/flow.h"
#include "pullback/graph/graph_op.h"
#include "pullback/python/bindings.h"
#include "pullback/runtime/jit.h"

namespace pullback::python {
namespace {

struct ProgramSize {
  double operations = 0;
  double elements = 0;       // Of their results.
  bool takes_steps = false;  // Whether it has a loop or a solve, whose work those do not show.

  void add(const detail::Graph& graph) {
    for (const detail::Instruction& step : graph.instructions) {
      const auto traits = step.op->traits();
      takes_steps = takes_steps || (traits.long_running && !traits.mergeable);
      ++operations;
      for (const detail::ValueId id : step.outputs) {
        elements += detail::compiler::volume_of(graph.types[id].shape);
      }
      if (const auto* holder = dynamic_cast<const detail::GraphOp*>(step.op.get())) {
        for (const detail::Graph* inner : holder->graphs()) {
          add(*inner);
        }
      }
    }
  }
};

const Bindings bindings([](nb::module_& module) {
  module.def("program_size", [](const detail::Executable& executable) {
    ProgramSize size;
    size.add(executable.graph());
    return std::tuple(size.operations, size.elements, size.takes_steps);
  });
});

}  // namespace
}  // namespace pullback::python
