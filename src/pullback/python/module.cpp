// The module `pullback._core`, and the translation of errors.
#include <nanobind/stl/string.h>

#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

const Bindings* first_bindings = nullptr;

// Its class in `pullback._errors`.
const char* class_name(ErrorKind kind) {
  constexpr const char* names[] = {"InvalidValueError", "InvalidTypeError", "ShapeError",
                                   "IndexError",        "TraceError",       "DenseError",
                                   "LinAlgError",       "SolveError",       "RootError",
                                   "NaNError",          "AllocationError",  "HostError"};
  static_assert(std::size(names) == static_cast<std::size_t>(ErrorKind::host) + 1);
  return names[static_cast<int>(kind)];
}

void set_error(Error error) {
  error.locate(current_line());
  const nb::object type = nb::module_::import_("pullback._errors").attr(class_name(error.kind()));
  PyErr_SetString(type.ptr(), error.what());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    set_error(error);
  }
}

}  // namespace

Bindings::Bindings(Define define) noexcept : define_(define), next_(first_bindings) {
  first_bindings = this;
}

void Bindings::define_all(nb::module_& module) {
  for (const Bindings* bindings = first_bindings; bindings != nullptr; bindings = bindings->next_) {
    bindings->define_(module);
  }
}

}  // namespace pullback::python

NB_MODULE(_core, module) {
  using namespace pullback::python;  // NOLINT(google-build-using-namespace)
  nb::set_leak_warnings(false);      // Other modules' caches may hold arrays until the very end.
  nb::register_exception_translator(translate);
  module.doc() = "The engine. Private: use the names that `pullback` exports.";
  module.def("caller_line", [] { return to_text(pullback::current_line()); });
  define_array(module);
  Bindings::define_all(module);
  // If an array passes for a sequence, NumPy replaces our error for `ndarray[0] = traced` with its
  // own, which names neither the cause nor the remedy. Indexing goes through the mapping slot.
  reinterpret_cast<PyTypeObject*>(nb::type<pullback::Array>().ptr())->tp_as_sequence->sq_item =
      nullptr;
}
