// Handing an array's numbers to Python. Whatever could carry them into more arithmetic goes through
// `Array::value`, which refuses to drop a derivative.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "pullback/core/slices.h"
#include "pullback/graph/parts.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/python/bindings.h"
#include "pullback/python/complex.h"
#include "pullback/python/ndarray.h"
#include "pullback/python/scipy_calls.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

nb::object read_only_view(const Tensor& numbers, std::string_view reader) {
  return to_ndarray<nb::ro>(numbers.dense(reader).contiguous());
}

nb::object own_copy(const Array& x, std::string_view reader) {
  if (x.is_complex()) {
    return interleaved(x.part(0).value(reader), x.part(1).value(reader), reader);
  }
  return to_ndarray<>(x.value(reader).dense(reader).copy());
}

// A read-only view with the array's own strides.
nb::object never_copied(const Tensor& numbers, nb::handle dtype) {
  constexpr std::string_view reader = "Conversion to NumPy with `copy=False`";
  if (numbers.slices() != nullptr) {
    throw ValueError(reader, " cannot make slices dense. Leave `copy` out.");
  }
  if (!dtype.is_none() && !from_dtype(numbers.dtype()).equal(dtype)) {
    throw ValueError(reader, " cannot change the dtype ", numbers.dtype(), ". Leave `copy` out.");
  }
  nb::list shape;
  nb::list strides;
  for (int axis = 0; axis < numbers.rank(); ++axis) {
    shape.append(numbers.dim(axis));
    strides.append(numbers.stride(axis) * static_cast<std::int64_t>(size_of(numbers.dtype())));
  }
  const nb::object first = to_ndarray<nb::ro>(numbers.view({numbers.size() > 0 ? 1 : 0}, {1}));
  return nb::module_::import_("numpy.lib.stride_tricks").attr("as_strided")(first, shape, strides);
}

nb::object complex_as_numpy(const Array& z, nb::handle dtype, std::optional<bool> copy,
                            std::string_view reader) {
  if (copy == false) {
    throw ValueError(reader,
                     " must copy a complex array, whose parts lie apart. Leave `copy` out.");
  }
  nb::object numbers = own_copy(z, reader);
  if (dtype.is_none()) {
    return numbers;
  }
  if (nb::str("fiu").attr("count")(dtype.attr("kind")).equal(nb::int_(1))) {
    throw TypeError(reader, " as ", nb::str(dtype).c_str(), " would drop the imaginary part. ",
                    "Take `pb.real`, `pb.imag` or `abs` of the array first.");
  }
  return numbers.attr("astype")(dtype, "copy"_a = false);
}

nb::object as_numpy(const Array& x, nb::handle dtype, std::optional<bool> copy) {
  constexpr std::string_view reader = "Conversion to NumPy";
  if (x.is_complex()) {
    return complex_as_numpy(x, dtype, copy, reader);
  }
  if (copy == false) {
    return never_copied(x.value(reader), dtype);
  }
  const nb::object numbers =
      copy == true ? own_copy(x, reader) : read_only_view(x.value(reader), reader);
  return dtype.is_none() ? numbers : numbers.attr("astype")(dtype, "copy"_a = false);
}

// SciPy's compiled code writes through a read-only view, so it gets a copy.
nb::object as_numpy_for_caller(nb::pointer_and_handle<Array> x, nb::handle dtype,
                               std::optional<bool> copy) {
  if (copy == true || !is_working_for_scipy()) {
    return as_numpy(*x.p, dtype, copy);
  }
  nb::object numbers = as_numpy(*x.p, dtype, true);
  if (nb::bool_(nb::module_::import_("pullback._for_scipy").attr("is_output")(x.h))) {
    numbers.attr("setflags")("write"_a = false);
  }
  return numbers;
}

// PyTorch writes through a read-only capsule, so every consumer gets a copy.
nb::object as_dlpack(const Array& x, const nb::kwargs& options) {
  if (options.get("copy", nb::none()).is(nb::bool_(false))) {
    throw nb::buffer_error(
        "DLPack with `copy=False` would let its consumer write to an array that never changes. "
        "Leave `copy` out, or take a read-only view with `numpy.asarray`.");
  }
  return own_copy(x, "DLPack").attr("__dlpack__")(**options);
}

// An axis that is broadcast holds one element.
std::size_t stored_bytes(const Tensor& numbers) {
  if (const TensorSlices* slices = numbers.slices()) {
    return stored_bytes(slices->values) + stored_bytes(slices->indices);
  }
  std::size_t bytes = numbers.size() == 0 ? 0 : size_of(numbers.dtype());
  for (int axis = 0; axis < numbers.rank(); ++axis) {
    bytes *= numbers.stride(axis) == 0 ? 1 : numbers.dim(axis);
  }
  return bytes;
}

nb::object to_number(const Tensor& numbers, std::string_view reader) {
  if (numbers.size() != 1) {
    throw TypeError(reader, " needs one element, but the array has shape ", numbers.dims(), ".");
  }
  const Tensor element = numbers.dense(reader);
  return dispatch(element.dtype(), [&]<class T>(T) { return nb::cast(element.item<T>()); });
}

nb::object number_of(const Array& x, std::string_view reader) {
  return to_number(x.value(reader), reader);
}

nb::object any_number_of(const Array& x, std::string_view reader) {
  const nb::handle complex(reinterpret_cast<PyObject*>(&PyComplex_Type));
  return x.is_complex() ? complex(number_of(x.part(0), reader), number_of(x.part(1), reader))
                        : number_of(x, reader);
}

bool truth_of(const Array& x) {
  if (x.is_complex()) {
    return truth_of(x != 0);
  }
  const Tensor& numbers = x.peek("A Python `if`, `while`, `and` or `or`");
  if (numbers.size() != 1) {
    throw ValueError("The truth of an array of shape ", x.shape(),
                     " is ambiguous. Use `pb.any` or `pb.all`.");
  }
  return numbers.dense("bool").item<bool>();
}

nb::object index_of(const Array& x) {
  if (x.rank() > 0 || !is_integer(x.dtype())) {
    throw TypeError("Only an integer scalar is an index, but this is ", x.type(), ".");
  }
  return number_of(x, "Conversion to a Python integer");
}

// NumPy's text for the numbers, through `method`.
std::string text_of(const Array& x, const char* method, const nb::tuple& args = nb::make_tuple()) {
  if (!x.has_value()) {
    return text("Array(traced, shape=", x.shape(), ", dtype=", x.dtype(), ")");
  }
  const auto written_by_numpy = [&](const nb::object& numbers) {
    std::string written = nb::str(numbers.attr(method)(*args)).c_str();
    return written.starts_with("array(") ? written.replace(0, 1, "A") : written;
  };
  if (x.is_complex()) {
    return written_by_numpy(interleaved(x.part(0).peek(), x.part(1).peek(), method));
  }
  // NumPy prints every element up to this many.
  constexpr std::int64_t printed_in_full = 1000;
  Tensor numbers = x.peek();
  if (const TensorSlices* slices = numbers.slices(); slices && numbers.size() <= printed_in_full) {
    const Tensor dense = Tensor::zeros(x.dtype(), numbers.dims());  // Even under `sparse.strict`.
    detail::add_slices(dense, slices->values, slices->indices, slices->axis);
    numbers = dense;
  } else if (slices != nullptr) {
    return text("Array(", slices->indices.size(), " slices along axis ", slices->axis,
                ", shape=", x.shape(), ", dtype=", x.dtype(), ")");
  }
  return written_by_numpy(read_only_view(numbers, method));
}

nb::tuple reduce_for_pickle(const Array& x) {
  const nb::object rebuild = nb::module_::import_("pullback._convert").attr("unpickle_array");
  constexpr int format_version = 1;
  const TensorSlices* slices = x.is_complex() ? nullptr : x.value("Pickling").slices();
  if (slices == nullptr) {
    return nb::make_tuple(rebuild, nb::make_tuple(format_version, own_copy(x, "Pickling")));
  }
  return nb::make_tuple(rebuild, nb::make_tuple(format_version, to_ndarray<>(slices->values.copy()),
                                                to_ndarray<>(slices->indices.copy()), slices->axis,
                                                x.shape(slices->axis).fixed()));
}

}  // namespace

void define_exports(nb::class_<Array>& array) {
  array.def("__array__", as_numpy_for_caller, "dtype"_a = nb::none(), "copy"_a = nb::none(),
            nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> "
                    "numpy.typing.NDArray[typing.Any]"),
            "The numbers, as a read-only view unless `copy` is True. SciPy always gets a copy.");
  array.def("__dlpack__", as_dlpack);
  array.def("__dlpack_device__", [](const Array& /*x*/) { return nb::make_tuple(1, 0); });
  // Dask decides from this what to move, and when to spill to disk.
  array.def("__sizeof__", [](const Array& x) {
    std::size_t bytes = sizeof(Array);
    for (const Array& part : x.is_traced() ? Arrays() : detail::split_parts({x})) {
      bytes += stored_bytes(part.peek());
    }
    return bytes;
  });
  array.def("__reduce__", reduce_for_pickle);
  array.def("__copy__", [](const Array& x) { return x; });
  array.def("__deepcopy__", [](const Array& x, nb::handle /*memo*/) { return x; });

  array.def("__bool__", truth_of);
  array.def("__float__", [](const Array& x) { return nb::float_(number_of(x, "float(x)")); });
  array.def(
      "__complex__",
      [](const Array& x) { return any_number_of(astype(x, DType::complex128), "complex(x)"); },
      nb::sig("def __complex__(self) -> complex"));
  array.def("__int__", [](const Array& x) { return nb::int_(number_of(x, "int(x)")); });
  array.def("__index__", [](const Array& x) { return nb::int_(index_of(x)); });
  array.def(
      "item", [](const Array& x) { return any_number_of(x, "x.item()"); },
      nb::sig("def item(self) -> typing.Any"), "The one element, as a Python number.");
  array.def(
      "tolist", [](const Array& x) { return own_copy(x, "x.tolist()").attr("tolist")(); },
      nb::sig("def tolist(self) -> typing.Any"), "The elements, as nested Python lists.");

  array.def("__repr__", [](const Array& x) { return text_of(x, "__repr__"); });
  array.def("__str__", [](const Array& x) { return text_of(x, "__str__"); });
  array.def("__format__", [](const Array& x, const nb::str& specification) {
    return text_of(x, "__format__", nb::make_tuple(specification));
  });
}

}  // namespace pullback::python
