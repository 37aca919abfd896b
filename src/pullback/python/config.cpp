// What `show_config` asks of the engine.
#include "pullback/codegen/kernel_cache.h"
#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

const Bindings bindings([](nb::module_& module) {
  module.def("float64_lanes", [] { return detail::native_lanes(DType::float64); });
  module.def("float32_lanes", [] { return detail::native_lanes(DType::float32); });
});

}  // namespace
}  // namespace pullback::python
