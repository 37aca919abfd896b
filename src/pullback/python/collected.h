// Lets Python's garbage collector see what a bound object refers to.
#pragma once

#include <nanobind/nanobind.h>

namespace pullback::python {

// For `nb::class_<T>`, where T has `int traverse(visitproc, void*) const`. T is never cleared, so
// any cycle through it must also pass through a list or a dict.
template <class T>
nanobind::type_slots collected() {
  constexpr traverseproc traverse = [](PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    return nanobind::inst_ready(self) ? nanobind::inst_ptr<T>(self)->traverse(visit, arg) : 0;
  };
  static PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse)}, {0, nullptr}};
  return {slots};
}

}  // namespace pullback::python
