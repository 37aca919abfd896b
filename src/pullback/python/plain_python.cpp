// What `pullback._traceable` needs from the engine to run plain Python on traced values.
#include <nanobind/stl/string.h>

#include <cstdint>
#include <utility>

#include "pullback/control/branch/cond_op.h"
#include "pullback/graph/decisions.h"
#include "pullback/graph/trace.h"
#include "pullback/ops/shape/check.h"
#include "pullback/python/bindings.h"
#include "pullback/transforms/equal_values.h"

namespace pullback::python {
namespace {

// How many transformations are running on this thread.
int trace_depth() {
  const detail::Trace* trace = detail::innermost_trace();
  return trace == nullptr ? 0 : trace->depth + 1;
}

bool is_inside_solve() {
  const detail::Trace* trace = detail::innermost_trace();
  while (trace != nullptr && trace->caller != "ode.solve") {
    trace = trace->parent.get();
  }
  return trace != nullptr;
}

const Bindings bindings([](nb::module_& module) {
  module.def("trace_depth", trace_depth);
  module.def("decisions_made", detail::decisions_made);
  module.def("is_inside_solve", is_inside_solve);
  module.def("has_value", [](const Array& x) { return x.has_value(); });
  module.def("is_weak", [](const Array& x) { return x.is_weak(); });
  module.def("with_weak", [](const Array& x, bool is_weak) { return x.with_weak(is_weak); });
  module.def("are_known_equal", [](const Array& a, const Array& b) {
    detail::EqualValues equals;
    return equals.first_like(a).is(equals.first_like(b));
  });
  module.def("call_when", [](const Array& active, const nb::callable& f) {
    return ArrayList{detail::call_when(active, [&] { return to_arrays(f()); })};
  });
  module.def("require_or_raise", [](const ArrayLike& ok, std::string message,
                                    const nb::callable& raise, const ArrayList& values) {
    detail::require_or_raise(ok, std::move(message), to_function(raise), values);
  });
});

}  // namespace
}  // namespace pullback::python
