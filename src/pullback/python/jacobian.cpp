// Jacobians, on lists of arrays. `pullback._jacobians` adds the trees.
#include "pullback/transforms/jacobian.h"

#include <nanobind/stl/pair.h>

#include "pullback/python/bindings.h"
#include "pullback/transforms/record.h"

namespace pullback::python {
namespace {

// The outputs, and the blocks for the first `count()` of them, which is known once `f` has run.
std::pair<ArrayList, ArrayList> outputs_and_jacobian(
    const nb::callable& f, const ArrayList& primals, bool forward,
    const nb::typed<nb::callable, std::size_t()>& count) {
  const detail::Recording recording =
      forward ? detail::record("jacfwd", to_function(f), primals)
              : detail::record_for_reverse("jacrev", to_function(f), primals);
  const detail::Mode mode = forward ? detail::Mode::forward : detail::Mode::reverse;
  return {{recording.outputs()}, {jacobian(mode, recording, nb::cast<std::size_t>(count()))}};
}

const Bindings bindings([](nb::module_& module) {
  module.def("outputs_and_jacobian", outputs_and_jacobian);
});

}  // namespace
}  // namespace pullback::python
