// The class `Array`: its properties, and the methods that are functions of the same name.
#include <nanobind/stl/string.h>

#include "pullback/ops/shape.h"
#include "pullback/ops/size.h"
#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

nb::object package_member(const char* module, const char* name) {
  return nb::module_::import_(module).attr(name);
}

nb::tuple shape_tuple(const Array& x) {
  nb::list sizes;
  for (const Size& size : x.shape()) {
    sizes.append(from_size(size));
  }
  return nb::tuple(sizes);
}

// `x.reshape(2, 3)` and `x.reshape((2, 3))` are the same.
nb::object one_or_all(const nb::args& args) {
  return args.size() == 1 ? nb::borrow(args[0]) : nb::borrow(args);
}

Array reverse_axes(const Array& x) {
  Axes axes;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    axes.push_back(axis);
  }
  return permute_dims(x, axes);
}

void define_properties(nb::class_<Array>& array) {
  array.def_prop_ro("shape", shape_tuple, nb::sig("def shape(self) -> tuple[typing.Any, ...]"),
                    "Each size is an int, or a traced scalar where `jit` has left it open.");
  array.def_prop_ro("ndim", &Array::rank, "The number of axes.");
  array.def_prop_ro(
      "size", [](const Array& x) { return from_size(element_count(x.shape())); },
      nb::sig("def size(self) -> typing.Any"), "The number of elements.");
  array.def_prop_ro(
      "dtype", [](const Array& x) { return from_dtype(x.dtype()); },
      nb::sig("def dtype(self) -> numpy.dtype[typing.Any]"), "The NumPy dtype of the elements.");
  array.def_prop_ro("T", reverse_axes, "The array with its axes reversed.");
  array.def_prop_ro("mT", matrix_transpose, "The array with its last two axes swapped.");
  array.def_prop_ro("_is_traced", &Array::is_traced);
  array.def("__len__", [](const Array& x) {
    if (x.rank() == 0) {
      throw TypeError("A scalar has no length.");
    }
    return Array(x.shape(0)).peek("len(x), unlike x.shape[0],").item<std::int64_t>();
  });
}

void define_methods(nb::class_<Array>& array) {
  array.def(
      "reshape",
      [](const Array& x, const nb::args& shape) { return reshape(x, to_shape(one_or_all(shape))); },
      "The same elements in another shape, given as a tuple or as separate sizes.");
  array.def(
      "transpose",
      [](const Array& x, const nb::args& args) {
        const auto axes = args.size() == 0 ? std::nullopt : to_axes(one_or_all(args));
        return axes ? permute_dims(x, *axes) : reverse_axes(x);
      },
      "The array with its axes in the given order, or reversed.");
  array.def("flatten", ravel, "The elements as a vector.");
  array.def("copy", [](const Array& x) { return x; }, "The same array: arrays never change.");
  for (const char* name : {"all", "any", "astype", "diagonal", "max", "mean", "min", "ravel",
                           "squeeze", "sum", "swapaxes", "take"}) {
    array.def(
        name,
        [name](nb::handle self, const nb::args& args, const nb::kwargs& kwargs) {
          return package_member("pullback", name)(self, *args, **kwargs);
        },
        nb::sig(
            text("def ", name, "(self, *args: typing.Any, **kwargs: typing.Any) -> Array").c_str()),
        text("See `pullback.", name, "`.").c_str());
  }
}

void define_numpy_protocols(nb::class_<Array>& array) {
  array.def("__array_ufunc__",
            [](const Array& /*self*/, const nb::args& args, const nb::kwargs& kwargs) {
              return package_member("pullback._numpy", "dispatch_ufunc")(*args, **kwargs);
            });
  array.def("__array_function__", [](const Array& /*self*/, const nb::args& args) {
    return package_member("pullback._numpy", "dispatch_function")(*args);
  });
}

}  // namespace

void define_array(nb::module_& module) {
  nb::class_<Array> array(module, "Array", nb::is_weak_referenceable(), nb::is_final(),
                          "An array that never changes. Make one with `pullback.asarray`.");
  define_properties(array);
  define_methods(array);
  define_operators(array);
  define_indexing(array);
  define_exports(array);
  define_numpy_protocols(array);
}

}  // namespace pullback::python
