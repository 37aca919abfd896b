// The class `Array`: its properties, and the methods that are functions of the same name.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "pullback/ops/complex/complex.h"
#include "pullback/ops/shape/repeat.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"
#include "pullback/python/bindings.h"
#include "pullback/python/foreign.h"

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
  array.def_prop_ro(
      "T", [](const Array& x) { return transpose(x); }, "The array with its axes reversed.");
  array.def_prop_ro("mT", matrix_transpose, "The array with its last two axes swapped.");
  array.def_prop_ro(
      "real", [](const Array& x) { return real(x).with_weak(x.is_weak()); }, "The real part.");
  array.def_prop_ro(
      "imag", [](const Array& x) { return imag(x).with_weak(x.is_weak()); }, "The imaginary part.");
  array.def_prop_ro(
      "itemsize", [](const Array& x) { return size_of(x.dtype()); }, "The bytes of an element.");
  array.def_prop_ro(
      "nbytes",
      [](const Array& x) { return from_size(element_count(x.shape()) * size_of(x.dtype())); },
      nb::sig("def nbytes(self) -> typing.Any"), "The bytes that a dense copy takes.");
  array.def_prop_ro("device", [](const Array& /*x*/) { return "cpu"; }, "Always \"cpu\".");
  array.def_prop_ro("_is_traced", &Array::is_traced);
  array.def_prop_ro("_strides",
                    [](const Array& x) { return real(x).value().dense("order").strides(); });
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
        return transpose(x, args.empty() ? std::nullopt : to_axes(one_or_all(args)));
      },
      "The array with its axes in the given order, or reversed.");
  array.def("flatten", ravel, "The elements as a vector.");
  array.def(
      "copy", [](nb::handle self) { return nb::borrow(self); }, nb::sig("def copy(self) -> Array"),
      "The same array: arrays never change.");
  for (const char* name : {"conj", "conjugate"}) {
    array.def(
        name, [](const Array& x) { return conj(x).with_weak(x.is_weak()); },
        "The complex conjugate.");
  }
  array.def(
      "astype",
      [](nb::handle self, nb::handle dtype, const nb::kwargs& options) {
        return with_labels_of(self,
                              package_member("pullback._core", "astype")(self, dtype, **options));
      },
      nb::sig("def astype(self, dtype: numpy.typing.DTypeLike, **options: typing.Any) -> Array"),
      "See `pullback.astype`.");
  for (const char* name : {"fill", "sort"}) {
    array.def(
        name,
        [name](const Array& /*x*/, const nb::args& /*args*/, const nb::kwargs& /*kw*/) {
          throw TypeError("An array never changes. Write `x = pb.",
                          name[0] == 'f' ? "full_like" : name, "(x, ...)` for `x.", name,
                          "(...)`.");
        },
        "Raises TypeError, since an array never changes.");
  }
}

// These take NumPy's parameters, in NumPy's order.
void define_numpy_methods(nb::class_<Array>& array) {
  for (const std::string_view name :
       {"all",    "any",      "argmax", "argmin", "argsort",      "clip",    "cumprod",
        "cumsum", "diagonal", "dot",    "max",    "mean",         "min",     "nonzero",
        "prod",   "ravel",    "repeat", "round",  "searchsorted", "squeeze", "std",
        "sum",    "swapaxes", "take",   "trace",  "var"}) {
    const std::string method(name);
    const std::string signature =
        text("def ", name, "(self, *args: typing.Any, **kwargs: typing.Any) -> ",
             name == "nonzero" ? "tuple[Array, ...]" : "Array");
    array.def(
        method.c_str(),
        [method](nb::handle self, const nb::args& args, const nb::kwargs& kwargs) {
          return package_member("pullback._numpy", "dispatch_method")(method, self, *args,
                                                                      **kwargs);
        },
        nb::sig(signature.c_str()), text("See `pullback.", name, "`.").c_str());
  }
}

void define_standard_protocols(nb::class_<Array>& array) {
  array.def(
      "__array_namespace__",
      [](const Array& /*x*/, nb::handle version) {
        return package_member("pullback._standard", "namespace")(version);
      },
      nb::kw_only(), "api_version"_a = nb::none(), "The module `pullback`.");
  array.def(
      "to_device",
      [](const Array& x, nb::handle device, nb::handle /*stream*/) {
        package_member("pullback._convert", "check_device")(device);
        return x;
      },
      "device"_a, nb::kw_only(), "stream"_a = nb::none(),
      "The same array. Raises ValueError for any device but \"cpu\".");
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
  define_numpy_methods(array);
  define_standard_protocols(array);
  define_operators(array);
  define_indexing(array);
  define_exports(array);
  define_numpy_protocols(array);
}

}  // namespace pullback::python
