// `check_grads` and `debug_nans`. `pullback._diagnosis` adds the trees and the `with`.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "pullback/graph/debug_nans.h"
#include "pullback/python/bindings.h"
#include "pullback/transforms/check_grads.h"

namespace pullback::python {
namespace {

std::string gradient_mismatch(const nb::callable& f, const ArrayList& args,
                              std::vector<std::string> names, int order, bool forward,
                              std::optional<double> rtol, std::optional<double> atol) {
  // The check steps back from a matrix that is refused, which it must know from other errors.
  const Function function = [inner = to_function(f)](const Arrays& values) {
    try {
      return inner(values);
    } catch (const nb::python_error& error) {
      if (error.matches(nb::module_::import_("pullback._errors").attr("LinAlgError"))) {
        throw LinAlgError(nb::str(error.value()).c_str());
      }
      throw;
    }
  };
  return detail::gradient_mismatch(function, args, {order, rtol, atol, forward, std::move(names)});
}

const Bindings bindings([](nb::module_& module) {
  using namespace nb::literals;
  module.def("gradient_mismatch", gradient_mismatch, "f"_a, "args"_a, "names"_a, "order"_a,
             "forward"_a, "rtol"_a.none(), "atol"_a.none());
  struct NanScope {
    std::optional<DebugNans> debugging;
  };
  nb::class_<NanScope>(module, "NanScope")
      .def(nb::init<>())
      .def("begin", [](NanScope& scope) { scope.debugging.emplace(); })
      .def("end", [](NanScope& scope) { scope.debugging.reset(); });
});

}  // namespace
}  // namespace pullback::python
