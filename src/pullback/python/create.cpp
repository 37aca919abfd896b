// The functions that make arrays.
#include "pullback/ops/shape/create.h"

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/python/define.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

// Adds the standard's keyword `device` after the function's own parameters.
template <class... Parameters, class... Names>
void define_maker(nb::module_& module, const char* name, const std::string& doc,
                  Array (*function)(Parameters...), const Names&... names) {
  module.def(
      name,
      [function](Parameters... arguments, nb::handle device) {
        if (!device.is_none()) {
          nb::module_::import_("pullback._convert").attr("check_device")(device);
        }
        return function(arguments...);
      },
      names..., "device"_a = nb::none(), doc.c_str());
}

Array with_dtype(const Array& x, const DTypeLike& dtype) {
  return astype(x, dtype.value_or(x.dtype()));
}

// A conversion of arrays wraps or saturates, but numbers that the user wrote out must fit.
Array with_exact_dtype(std::string_view caller, const Array& x, const DTypeLike& dtype) {
  if (dtype && is_integer(*dtype) && promote(x.dtype(), *dtype) != *dtype && !x.is_traced()) {
    const Array whole = trunc(astype(x, DType::float64));
    const double end = *dtype == DType::int32 ? 0x1p31 : 0x1p63;
    if (!all((whole >= -end) & (whole < end)).item<bool>()) {
      throw ValueError(caller, ": a number does not fit in ", *dtype, ".");
    }
  }
  return with_dtype(x, dtype);
}

Array converted(nb::handle object, const DTypeLike& dtype, std::optional<bool> copy) {
  const Array x = to_array(object);
  if (copy == false && (!nb::isinstance<Array>(object) || dtype.value_or(x.dtype()) != x.dtype())) {
    throw ValueError(
        "asarray: `copy` is False, but an array needs memory that nothing can change.");
  }
  if (!dtype || nb::hasattr(object, "dtype")) {
    return with_dtype(x, dtype);
  }
  return with_exact_dtype("asarray", x, dtype);
}

Array cast(const ArrayLike& x, nb::handle dtype, bool /*copy*/) {
  return astype(x, to_dtype(dtype));
}

Array filled(const ShapeLike& shape, const ArrayLike& fill, const DTypeLike& dtype) {
  return full(shape, fill, dtype);
}

Array filled_like(const ArrayLike& x, const ArrayLike& fill, const DTypeLike& dtype) {
  return full(x.shape(), fill, dtype.value_or(x.dtype()));
}

template <int Fill>
void define_filled(nb::module_& module, const char* name, const char* elements) {
  define_maker(
      module, name, text("An array of ", elements, ". It is float64 by default."),
      +[](const ShapeLike& shape, const DTypeLike& dtype) {
        return full(shape, static_cast<double>(Fill), dtype);
      },
      "shape"_a, "dtype"_a = nb::none(), nb::kw_only());
  define_maker(
      module, text(name, "_like").c_str(),
      text("An array of ", elements, ". It has the shape of `x`, and by default its dtype."),
      +[](const ArrayLike& x, const DTypeLike& dtype) { return filled_like(x, {Fill}, dtype); },
      "x"_a, "dtype"_a = nb::none(), nb::kw_only());
}

Array range_of(const ArrayLike& first, nb::handle second, const ArrayLike& step,
               const DTypeLike& dtype) {
  const Array start = second.is_none() ? Array(0) : Array(first);
  const Array stop = second.is_none() ? Array(first) : to_array(second);
  return with_exact_dtype("arange", arange(start, stop, step), dtype);
}

// NumPy rounds integer points down, where a conversion would round them toward zero.
Array evenly_spaced(const ArrayLike& start, const ArrayLike& stop, const Size& count, bool endpoint,
                    const DTypeLike& dtype) {
  const Array points = linspace(start, stop, count, endpoint);
  return with_dtype(dtype && is_integer(*dtype) ? floor(points) : points, dtype);
}

Array ones_on_diagonal(const Size& rows, nb::handle columns, std::int64_t k,
                       const DTypeLike& dtype) {
  return eye(rows, columns.is_none() ? rows : to_size(columns), k, dtype.value_or(DType::float64));
}

const Bindings bindings([](nb::module_& module) {
  define_maker(
      module, "asarray",
      "An array from a NumPy array, which is copied, a scalar, or nested lists.\n\n"
      "Raises TypeError for a dtype that cannot be widened to one of ours, ShapeError for\n"
      "ragged lists, and ValueError if `copy` is False and `x` is not such an array already.",
      converted, "x"_a.none(), "dtype"_a = nb::none(), nb::kw_only(), "copy"_a = nb::none());
  define_maker(module, "astype",
               "The array converted to `dtype`. Floats become integers by truncation.\n\n"
               "`copy` has no effect, since arrays never change.",
               cast, "x"_a, "dtype"_a, nb::kw_only(), "copy"_a = true);
  define_filled<0>(module, "zeros", "zeros");
  define_filled<1>(module, "ones", "ones");
  define_filled<0>(module, "empty", "zeros, since nothing could fill it later");
  define_maker(module, "full", "An array that repeats `fill_value`.", filled, "shape"_a,
               "fill_value"_a, "dtype"_a = nb::none(), nb::kw_only());
  define_maker(module, "full_like",
               "An array that repeats `fill_value`, with the shape and dtype of `x`.", filled_like,
               "x"_a, "fill_value"_a, "dtype"_a = nb::none(), nb::kw_only());
  define_maker(module, "arange",
               "start, start + step, ... up to but without `stop`. One argument is the stop.\n\n"
               "Raises ValueError for a step of 0.",
               range_of, "start"_a, "stop"_a = nb::none(), "step"_a = 1, "dtype"_a = nb::none(),
               nb::kw_only());
  define_maker(
      module, "linspace",
      "`num` evenly spaced points from `start` to `stop`, which `endpoint=False` leaves out.",
      evenly_spaced, "start"_a, "stop"_a, "num"_a = 50, "endpoint"_a = true, nb::kw_only(),
      "dtype"_a = nb::none());
  define_maker(module, "eye",
               "A matrix with ones on diagonal `k`. It is square unless `n_cols` is given.",
               ones_on_diagonal, "n_rows"_a, "n_cols"_a = nb::none(), "k"_a = 0,
               "dtype"_a = nb::none(), nb::kw_only());
});

}  // namespace
}  // namespace pullback::python
