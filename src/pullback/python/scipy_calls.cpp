// The methods of `Array` that answer SciPy's own code in another way. `pullback._for_scipy` says
// how, and why.
#include <string_view>

#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

bool is_called_by_scipy() {
  PyObject* const globals = PyEval_GetGlobals();
  PyObject* const name = globals != nullptr ? PyDict_GetItemString(globals, "__name__") : nullptr;
  return name != nullptr && PyUnicode_Check(name) &&
         std::string_view(nb::borrow<nb::str>(name).c_str()).starts_with("scipy.");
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
  divert(array, "__array__", "as_numpy",
         "def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> "
         "numpy.typing.NDArray[typing.Any]",
         "The numbers, as a read-only view unless `copy` is True.");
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
}  // namespace pullback::python
