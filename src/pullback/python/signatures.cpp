// `inspect.signature` for the engine's functions, which nanobind leaves without one.
#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

// The types of the functions belong to this module's domain, so no other module sees the property.
// They are closed to `setattr`, and an instance has no attributes of its own.
void add_signature(nb::handle function, const char* maker) {
  const nb::object getter = nb::cpp_function([maker](nb::handle self) {
    return nb::module_::import_("pullback._signatures").attr(maker)(self);
  });
  PyTypeObject* type = Py_TYPE(function.ptr());
  nb::borrow<nb::dict>(type->tp_dict)["__signature__"] = nb::handle(&PyProperty_Type)(getter);
  PyType_Modified(type);
}

const Bindings bindings([](nb::module_& module) {
  const nb::object method = module.attr("Array").attr("item");
  add_signature(module.attr("caller_line"), "of_function");
  add_signature(method, "of_function");
  add_signature(method.attr("__get__")(module), "of_bound_method");
});

}  // namespace
}  // namespace pullback::python
