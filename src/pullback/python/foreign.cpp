#include "pullback/python/foreign.h"

#include <unordered_set>

#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

// The GIL guards it. Never destroyed, since an array may be freed as the process exits.
std::unordered_set<std::uintptr_t>& labelled() {
  static auto* const addresses = new std::unordered_set<std::uintptr_t>;
  return *addresses;
}

const Bindings bindings([](nb::module_& module) {
  module.def("mark_labelled", [](std::uintptr_t address) { labelled().insert(address); });
  module.def("unmark_labelled", [](std::uintptr_t address) { labelled().erase(address); });
});

}  // namespace

bool is_foreign_array(nb::handle object) {
  return PyType_HasFeature(Py_TYPE(object.ptr()), Py_TPFLAGS_HEAPTYPE) != 0 &&
         !nb::isinstance<Array>(object) &&
         (nb::hasattr(object.type(), "__array__") || nb::hasattr(object.type(), "__array_ufunc__"));
}

bool has_labels(nb::handle object) {
  return !labelled().empty() && labelled().contains(reinterpret_cast<std::uintptr_t>(object.ptr()));
}

nb::object with_labels_of(nb::handle source, nb::object result) {
  if (!has_labels(source)) {
    return result;
  }
  return nb::module_::import_("pullback._labels").attr("like")(source, result);
}

}  // namespace pullback::python
