// From Python's objects to the engine's.
#include <complex>
#include <cstring>
#include <memory>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/python/bindings.h"
#include "pullback/python/complex.h"
#include "pullback/python/foreign.h"
#include "pullback/python/gil.h"
#include "pullback/python/held_function.h"
#include "pullback/python/refusals.h"

namespace pullback::python {
namespace {

// A function of `pullback._convert`, which handles whatever is not on a fast path here.
nb::object helper(const char* name) { return nb::module_::import_("pullback._convert").attr(name); }

bool is_list_or_tuple(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

bool is_iterable(nb::handle object) {
  return nb::hasattr(object, "__iter__") &&
         !nb::getattr(object, "ndim", nb::none()).equal(nb::int_(0));
}

const char* class_of(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

std::optional<DType> native_dtype(const Py_buffer& view) {
  const bool wide = view.itemsize == 8;
  if (const std::string_view format = view.format; format == "Zd" || format == "Zf") {
    return wide ? DType::complex64 : DType::complex128;
  }
  switch (view.format[1] == '\0' ? view.format[0] : '\0') {
    case 'd':
      return DType::float64;
    case 'f':
      return DType::float32;
    case 'i':
    case 'l':
    case 'q':
      return wide ? DType::int64 : DType::int32;
    case '?':
      return DType::boolean;
    default:
      return std::nullopt;
  }
}

// Undefined unless the NumPy array has one of our dtypes and is aligned.
Array copy_ndarray(nb::handle object) {
  Py_buffer view;
  if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return {};
  }
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&view, PyBuffer_Release);
  const std::optional<DType> dtype = native_dtype(view);
  if (!dtype) {
    return {};
  }
  const auto step = static_cast<std::intptr_t>(size_of(real_dtype(*dtype)));
  auto misalignment = reinterpret_cast<std::intptr_t>(view.buf) % step;
  Dims strides(view.ndim);
  for (int axis = 0; axis < view.ndim; ++axis) {
    misalignment |= view.strides[axis] % step;
    strides[axis] = view.strides[axis] / step;
  }
  if (misalignment != 0 && view.len > 0) {
    return {};
  }
  const Dims dims(view.shape, view.shape + view.ndim);
  if (is_complex(*dtype)) {
    return from_interleaved(view.buf, real_dtype(*dtype), dims, strides);
  }
  Tensor copy = Tensor::copy_of(view.buf, *dtype, dims, strides);
  if (dtype == DType::boolean) {  // NumPy takes any byte but zero for true, as in a view of uint8.
    auto* bytes = reinterpret_cast<std::uint8_t*>(copy.mutable_data());
    const std::int64_t count = copy.size();
#pragma omp simd
    for (std::int64_t i = 0; i < count; ++i) {
      bytes[i] = bytes[i] != 0 ? 1 : 0;
    }
  }
  return Array(std::move(copy));
}

// Whether a list must be converted item by item. NumPy would drop the mask of a masked one.
bool holds_arrays(nb::handle object, int depth) {
  if (!is_list_or_tuple(object)) {
    return !PyFloat_CheckExact(object.ptr()) &&
           (nb::isinstance<Array>(object) || (depth > 0 && is_foreign_array(object)));
  }
  if (depth >= max_rank) {
    throw ShapeError("A list is nested more than ", max_rank, " deep, or contains itself.");
  }
  for (const nb::handle item : object) {
    if (holds_arrays(item, depth + 1)) {
      return true;
    }
  }
  return false;
}

std::int64_t to_integer(nb::handle object) {
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow != 0) {
    throw ValueError("The integer does not fit in int64.");
  }
  if (value == -1 && PyErr_Occurred() != nullptr) {
    if (PyErr_ExceptionMatches(PyExc_TypeError) != 0) {  // Every NumPy array has `__index__`.
      PyErr_Clear();
      throw TypeError("Expected one integer, but got ", class_of(object), ".");
    }
    throw nb::python_error();
  }
  return value;
}

// One past int64, such as 10**23 or a factorial, can only be meant as a float.
Array from_python_integer(nb::handle object) {
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow == 0) {
    return value;
  }
  const double rounded = PyLong_AsDouble(object.ptr());
  if (PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    throw ValueError("An integer is too large for float64.");
  }
  return rounded;
}

}  // namespace

Array to_array(nb::handle object) try {
  PyObject* const raw = object.ptr();
  if (PyFloat_CheckExact(raw)) {
    return PyFloat_AS_DOUBLE(raw);
  }
  if (nb::isinstance<Array>(object)) {
    return nb::cast<const Array&>(object);
  }
  if (PyBool_Check(raw)) {
    return raw == Py_True;
  }
  if (PyLong_CheckExact(raw)) {
    return from_python_integer(object);
  }
  if (PyComplex_CheckExact(raw)) {
    return std::complex(PyComplex_RealAsDouble(raw), PyComplex_ImagAsDouble(raw));
  }
  guard_thread_at_exit();
  if (std::strcmp(class_of(object), "numpy.ndarray") == 0) {
    if (Array copy = copy_ndarray(object); copy.defined()) {
      return copy;
    }
  } else if (holds_arrays(object, 0)) {
    return stack(to_arrays(object));
  }
  const nb::object converted = helper("supported_array")(object);
  return nb::isinstance<Array>(converted) ? nb::cast<Array>(converted) : copy_ndarray(converted);
} catch (...) {
  blame(object);
}

Arrays to_arrays(nb::handle sequence) try {
  if (!is_list_or_tuple(sequence) && !is_iterable(sequence)) {
    throw TypeError("Expected a sequence of arrays, but got ", class_of(sequence), ".");
  }
  Arrays arrays;
  arrays.reserve(nb::len_hint(sequence));
  for (const nb::handle item : sequence) {
    arrays.push_back(to_array(item));
  }
  return arrays;
} catch (...) {
  blame(sequence);
}

Arrays to_optional_arrays(nb::handle sequence) {
  Arrays arrays;
  for (const nb::handle item : sequence) {
    arrays.push_back(item.is_none() ? Array() : to_array(item));
  }
  return arrays;
}

Size to_size(nb::handle object) try {
  if (nb::isinstance<Array>(object)) {
    const auto& scalar = nb::cast<const Array&>(object);
    return Size(is_integer(scalar.dtype()) ? astype(scalar, DType::int64) : scalar);
  }
  if (PyIndex_Check(object.ptr()) == 0) {
    throw TypeError("A size or an axis must be an integer, but got ", class_of(object), ".");
  }
  return to_integer(object);
} catch (...) {
  blame(object);
}

Shape to_shape(nb::handle object) try {
  if (!is_list_or_tuple(object)) {
    return nb::hasattr(object, "ndim") && nb::cast<int>(object.attr("ndim")) == 1
               ? to_shape(nb::list(object))
               : Shape{to_size(object)};
  }
  Shape shape;
  for (const nb::handle item : object) {
    shape.push_back(to_size(item));
  }
  return shape;
} catch (...) {
  blame(object);
}

std::optional<std::vector<int>> to_axes(nb::handle object) try {
  if (object.is_none()) {
    return std::nullopt;
  }
  std::vector<int> axes;
  for (const std::int64_t axis : fixed_dims(to_shape(object))) {
    if (axis != static_cast<int>(axis)) {
      throw ShapeError("Axis ", axis, " is out of range.");
    }
    axes.push_back(static_cast<int>(axis));
  }
  return axes;
} catch (...) {
  blame(object);
}

DType to_dtype(nb::handle object) try {
  return static_cast<DType>(nb::cast<int>(helper("dtype_index")(object)));
} catch (...) {
  blame(object);
}

std::optional<DType> to_optional_dtype(nb::handle object) {
  return object.is_none() ? std::nullopt : std::optional(to_dtype(object));
}

nb::object from_dtype(DType dtype) { return helper("DTYPES")[static_cast<int>(dtype)]; }

nb::object from_size(const Size& size) {
  return size.is_fixed() ? nb::cast(size.fixed()) : nb::cast(Array(size));
}

nb::list from_arrays(const Arrays& arrays) {
  nb::list list;
  for (const Array& x : arrays) {
    list.append(x.defined() ? nb::cast(x) : nb::none());
  }
  return list;
}

Function to_function(nb::handle callable) {
  return [held = HeldFunction(callable)](const Arrays& args) {
    return held.use([&](nb::handle f) { return to_optional_arrays(f(from_arrays(args))); });
  };
}

}  // namespace pullback::python
