// Printing. `pullback.debug` adds the trees and the formats.
#include "pullback/control/print.h"
#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

const Bindings bindings([](nb::module_& module) {
  module.def("print_by", [](const nb::callable& write, const ArrayList& values) {
    detail::print_by(to_function(write), values);
  });
});

}  // namespace
}  // namespace pullback::python
