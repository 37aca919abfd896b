// The functions that make arrays.
#include "pullback/ops/create.h"

#include "pullback/ops/arithmetic.h"
#include "pullback/python/bindings.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

Array with_dtype(const Array& x, const DTypeLike& dtype) {
  return astype(x, dtype.value_or(x.dtype()));
}

Array range_of(const ArrayLike& first, nb::handle second, const ArrayLike& step,
               const DTypeLike& dtype) {
  const Array start = second.is_none() ? Array(0) : Array(first);
  const Array stop = second.is_none() ? Array(first) : to_array(second);
  return with_dtype(arange(start, stop, step), dtype);
}

void define_filled(nb::module_& module, const char* name, double fill) {
  module.def(
      name,
      [fill](const ShapeLike& shape, const DTypeLike& dtype) { return full(shape, fill, dtype); },
      "shape"_a, "dtype"_a = nb::none(),
      text("An array of ", name, ", float64 by default.").c_str());
  module.def(
      text(name, "_like").c_str(),
      [fill](const ArrayLike& x, const DTypeLike& dtype) {
        return full(x.shape(), fill, dtype.value_or(x.dtype()));
      },
      "x"_a, "dtype"_a = nb::none(),
      text("An array of ", name, " with the shape and dtype of `x`.").c_str());
}

const Bindings bindings([](nb::module_& module) {
  module.def(
      "asarray", [](const ArrayLike& x, const DTypeLike& dtype) { return with_dtype(x, dtype); },
      "x"_a, "dtype"_a = nb::none(),
      "An array from a NumPy array, which is copied, a scalar, or nested lists.\n\n"
      "Raises TypeError for a dtype that cannot be widened to one of ours, and ShapeError for\n"
      "ragged lists.");
  module.def(
      "astype", [](const ArrayLike& x, nb::handle dtype) { return astype(x, to_dtype(dtype)); },
      "x"_a, "dtype"_a, "The array converted to `dtype`. Floats become integers by truncation.");
  define_filled(module, "zeros", 0);
  define_filled(module, "ones", 1);
  module.def(
      "full",
      [](const ShapeLike& shape, const ArrayLike& fill, const DTypeLike& dtype) {
        return full(shape, fill, dtype);
      },
      "shape"_a, "fill_value"_a, "dtype"_a = nb::none(), "An array that repeats `fill_value`.");
  module.def(
      "full_like",
      [](const ArrayLike& x, const ArrayLike& fill, const DTypeLike& dtype) {
        return full(x.shape(), fill, dtype.value_or(x.dtype()));
      },
      "x"_a, "fill_value"_a, "dtype"_a = nb::none(),
      "An array that repeats `fill_value`, with the shape and dtype of `x`.");
  module.def("arange", range_of, "start"_a, "stop"_a = nb::none(), "step"_a = 1,
             "dtype"_a = nb::none(),
             "start, start + step, ... up to but without `stop`. One argument is the stop.\n\n"
             "Raises ValueError for a step of 0.");
  module.def(
      "linspace",
      [](const ArrayLike& start, const ArrayLike& stop, const Size& count, bool endpoint,
         const DTypeLike& dtype) {
        return with_dtype(linspace(start, stop, count, endpoint), dtype);
      },
      "start"_a, "stop"_a, "num"_a = 50, "endpoint"_a = true, nb::kw_only(), "dtype"_a = nb::none(),
      "`num` evenly spaced points from `start` to `stop`, which `endpoint=False` leaves out.");
  module.def(
      "eye",
      [](const Size& rows, nb::handle columns, std::int64_t k, const DTypeLike& dtype) {
        return eye(rows, columns.is_none() ? rows : to_size(columns), k,
                   dtype.value_or(DType::float64));
      },
      "n_rows"_a, "n_cols"_a = nb::none(), "k"_a = 0, "dtype"_a = nb::none(),
      "A matrix with ones on diagonal `k`. It is square unless `n_cols` is given.");
});

}  // namespace
}  // namespace pullback::python
