// Custom rules and callbacks, on lists of arrays. `pullback._custom` adds the trees.
#include "pullback/control/custom/custom.h"

#include <nanobind/stl/string.h>

#include "pullback/control/custom/callback.h"
#include "pullback/graph/stage.h"
#include "pullback/python/bindings.h"
#include "pullback/python/held_function.h"

namespace pullback::python {
namespace {

struct PythonTraceError : nb::python_error, detail::HostTraceError {
  explicit PythonTraceError(const nb::python_error& error) : nb::python_error(error) {}
};

// A Python function of two lists.
auto of_two_lists(nb::handle callable) {
  return [held = HeldFunction(callable)](const Arrays& first, const Arrays& second) {
    return held.use([&](nb::handle f) {
      try {
        return to_optional_arrays(f(from_arrays(first), from_arrays(second)));
      } catch (const nb::python_error& error) {
        if (error.matches(nb::module_::import_("pullback._errors").attr("TraceError"))) {
          throw PythonTraceError(error);
        }
        throw;
      }
    });
  };
}

// A Python function that returns the outputs, the residuals and the backward rule.
detail::PairedRule to_paired_rule(nb::handle callable) {
  return [held = HeldFunction(callable)](const Arrays& primals) {
    return held.use([&](nb::handle f) {
      const nb::object result = f(from_arrays(primals));
      return detail::SavedWithRule{{to_arrays(result[0]), to_arrays(result[1])},
                                   of_two_lists(result[2])};
    });
  };
}

const Bindings bindings([](nb::module_& module) {
  module.def("call_with_jvp", [](const std::string& name, const nb::callable& f,
                                 const nb::callable& rule, const ArrayList& args) {
    return ArrayList{custom_jvp(name, to_function(f), of_two_lists(rule))(args)};
  });
  module.def("call_with_vjp", [](const std::string& name, const nb::callable& f,
                                 const nb::callable& forward, const ArrayList& args) {
    return ArrayList{detail::call_with_vjp(name, to_function(f), to_paired_rule(forward), args)};
  });
  module.def("callback", [](const nb::callable& f, const ArrayList& like, const ArrayList& args) {
    return ArrayList{callback(to_function(f), detail::types_of(like), args)};
  });
});

}  // namespace
}  // namespace pullback::python
