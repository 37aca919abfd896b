// Products, running sums, sums of exponentials and interpolation.
#include "pullback/ops/products/products.h"

#include <nanobind/stl/string_view.h>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/interpolate.h"
#include "pullback/ops/reduce/cumulative.h"
#include "pullback/ops/reduce/softmax.h"
#include "pullback/python/define.h"
#include "pullback/python/function_table.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

constexpr auto about_sums = "\n\nRaises ShapeError if the summed axes differ in size.";

// `f(x)`, computed in `dtype` if there is one.
template <class F>
Array in_dtype(const Array& x, const DTypeLike& dtype, const F& f) {
  return dtype ? astype(f(astype(x, *dtype)), *dtype) : f(x);
}

Array tensordot_over(const Array& a, const Array& b, nb::handle axes) {
  if (!nb::hasattr(axes, "__len__")) {
    return tensordot(a, b, to_axes(axes).value_or(Axes{2})[0]);
  }
  if (nb::len(axes) != 2) {
    throw ValueError("tensordot: `axes` must be a count, or the axes of each operand.");
  }
  return tensordot(a, b, to_axes(axes[0]).value_or(Axes()), to_axes(axes[1]).value_or(Axes()));
}

void define_products(nb::module_& module) {
  using Product = Entry<Array(const Array&, const Array&)>;
  for (const auto& [name, function, doc] : {
           Product{"dot", dot,
                   "Sums products over the last axis of x1 and the last but one of x2, or its\n"
                   "only one. A scalar multiplies."},
           Product{"inner", inner, "Sums products over both last axes. A scalar multiplies."},
           Product{"vdot", vdot, "The inner product of the flattened arrays."},
       }) {
    define(module, name, function, "x1"_a, "x2"_a, text(doc, about_sums).c_str());
  }
  define(module, "outer", outer, "x1"_a, "x2"_a, "The outer product of the flattened arrays.");
  define(module, "kron", kron, "x1"_a, "x2"_a, "The Kronecker product: x2 scaled by each of x1.");
  define(module, "vecdot", vecdot, "x1"_a, "x2"_a, nb::kw_only(), "axis"_a = -1,
         text("Inner products along `axis`. The other axes broadcast.", about_sums).c_str());
  define(module, "cross", cross, "x1"_a, "x2"_a, nb::kw_only(), "axis"_a = -1,
         "Cross products along `axis`. Raises ShapeError unless it has size 3 in both.");
  define(module, "tensordot", tensordot_over, "x1"_a, "x2"_a, "axes"_a = 2,
         text("Sums products over the last `axes` axes of x1 and the first of x2, or over the\n"
              "pair of lists `axes`.",
              about_sums)
             .c_str());
  define(module, "einsum", einsum, "subscripts"_a, "operands"_a);
  define(module, "diag", diag, "x"_a, "k"_a = 0,
         "Diagonal `k` of a matrix, or the square matrix that has a vector there.\n\n"
         "Raises ShapeError for any other rank.");
  module.def(
      "trace",
      [](const ArrayLike& x, std::int64_t offset, int axis1, int axis2, const DTypeLike& dtype) {
        return in_dtype(x, dtype, [&](const Array& a) { return trace(a, offset, axis1, axis2); });
      },
      "x"_a, "offset"_a = 0, "axis1"_a = 0, "axis2"_a = 1, "dtype"_a = nb::none(),
      text("The sum of the elements [i, i + offset] of two axes.", about_axis).c_str());
}

void define_running(nb::module_& module, const char* what, const char* numpy_name,
                    decltype(cumsum)* numpy_form, decltype(cumulative_sum)* standard_form) {
  module.def(
      numpy_name,
      [=](const ArrayLike& x, std::optional<int> axis, const DTypeLike& dtype) {
        return in_dtype(x, dtype, [&](const Array& a) { return numpy_form(a, axis); });
      },
      "x"_a, "axis"_a = nb::none(), "dtype"_a = nb::none(),
      text("The running ", what, " along `axis`, or of the flattened array.", about_axis).c_str());
  module.def(
      text("cumulative_", numpy_name + 3).c_str(),
      [=](const ArrayLike& x, std::optional<int> axis, const DTypeLike& dtype, bool initial) {
        return in_dtype(x, dtype, [&](const Array& a) { return standard_form(a, axis, initial); });
      },
      "x"_a, nb::kw_only(), "axis"_a = nb::none(), "dtype"_a = nb::none(),
      "include_initial"_a = false,
      text("The running ", what, " along `axis`, which only a vector may go without.\n",
           "`include_initial` puts the ", what, " of no elements first.", about_axis)
          .c_str());
}

void define_exponentials(nb::module_& module) {
  define(module, "logsumexp", logsumexp, "x"_a, "axis"_a = nb::none(), nb::kw_only(),
         "keepdims"_a = false,
         text("log(sum(exp(x))) over `axis`, or all axes, without overflow.", about_axis).c_str());
  define(module, "softmax", softmax, "x"_a, "axis"_a = nb::none(),
         text("exp(x) / sum(exp(x)) over `axis`, or as in SciPy all axes.", about_axis).c_str());
  define(module, "log_softmax", log_softmax, "x"_a, "axis"_a = nb::none(),
         text("x - logsumexp(x) over `axis`, or as in SciPy all axes.", about_axis).c_str());
}

void define_interpolation(nb::module_& module) {
  module.def(
      "interp",
      [](const ArrayLike& x, const ArrayLike& xp, const ArrayLike& fp, nb::handle left,
         nb::handle right, nb::handle period) {
        return interp(
            x, xp, fp,
            {to_optional_array(left), to_optional_array(right), to_optional_array(period)});
      },
      "x"_a, "xp"_a, "fp"_a, "left"_a = nb::none(), "right"_a = nb::none(), "period"_a = nb::none(),
      "The piecewise linear function through the points (xp[i], fp[i]), at `x`.\n\n"
      "Beyond the knots it is `left` and `right`, or else the end values; `period` makes it\n"
      "periodic. An entry of `fp` may be an array. At a knot the slope is that on its right.\n"
      "Raises ValueError if `xp` is empty or decreases, and ShapeError if `fp` does not fit it.");
  define(module, "cubic_spline", cubic_spline, "t"_a, "knots"_a, "values"_a,
         "The not-a-knot cubic spline through the points (knots[i], values[i]), at `t`.\n\n"
         "It equals scipy.interpolate.CubicSpline(knots, values)(t), and is differentiable in all\n"
         "three. An entry of `values` may be an array. Raises ValueError unless there are two\n"
         "knots or more and they increase, and ShapeError if `values` does not fit them.");
}

const Bindings bindings([](nb::module_& module) {
  define_products(module);
  define_running(module, "sum", "cumsum", cumsum, cumulative_sum);
  define_running(module, "product", "cumprod", cumprod, cumulative_prod);
  define_exponentials(module);
  define_interpolation(module);
});

}  // namespace
}  // namespace pullback::python
