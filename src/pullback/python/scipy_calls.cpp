// The methods of `Array` that answer SciPy's own code in another way. `pullback._for_scipy` says
// how, and why.
#include "pullback/python/scipy_calls.h"

#include <string_view>

#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

std::string_view module_name(PyObject* globals) {
  static PyObject* const key = PyUnicode_InternFromString("__name__");
  PyObject* const name = globals != nullptr ? PyDict_GetItem(globals, key) : nullptr;
  return name != nullptr && PyUnicode_Check(name) ? nb::borrow<nb::str>(name).c_str() : "";
}

bool is_called_by_scipy() { return module_name(PyEval_GetGlobals()).starts_with("scipy."); }

bool is_numpys(std::string_view module) {
  return module.starts_with("numpy.") || module.starts_with("pullback._numpy");
}

// SciPy's calls of the method go to the Python function `answer`, with the usual method first.
void divert(nb::class_<Array>& array, const char* name, const char* answer, const char* signature,
            const char* doc) {
  const nb::handle usual = nb::getattr(array, name).release();  // It lives as long as the class.
  nb::delattr(array, name);
  array.def(
      name,
      [usual, answer](nb::handle self, const nb::args& args, const nb::kwargs& kwargs) {
        if (!is_called_by_scipy()) {
          return usual(self, *args, **kwargs);
        }
        return nb::module_::import_("pullback._for_scipy")
            .attr(answer)(usual, self, *args, **kwargs);
      },
      nb::sig(signature), doc);
}

const Bindings bindings([](nb::module_& module) {
  auto array = nb::borrow<nb::class_<Array>>(nb::type<Array>());
  divert(array, "__setitem__", "set_item",
         "def __setitem__(self, key: object, value: object, /) -> None",
         "Raises TypeError, since an array never changes.");
  divert(array, "copy", "copy", "def copy(self) -> Array", "The same array: arrays never change.");
  array.def(
      "view",
      [](const Array& x, nb::handle dtype) {
        return to_dtype(dtype) == x.dtype()
                   ? x
                   : to_array(nb::cast(x).attr("__array__")().attr("view")(dtype));
      },
      nb::arg("dtype"),
      "The same bytes as another dtype, as in NumPy. Raises TraceError for a traced array, unless\n"
      "the dtype is its own.");
  module.def("rebind", [](Array& handle, const Array& x) { handle = x; });
});

}  // namespace

bool is_working_for_scipy() {
  if (const std::string_view module = module_name(PyEval_GetGlobals()); !is_numpys(module)) {
    return module.starts_with("scipy.");
  }
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (; !frame.is_none(); frame = frame.attr("f_back")) {
    const std::string_view module = module_name(frame.attr("f_globals").ptr());
    if (!is_numpys(module)) {
      return module.starts_with("scipy.");
    }
  }
  return false;
}

}  // namespace pullback::python
