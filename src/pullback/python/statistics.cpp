// Summaries of arrays, and calculus on samples.
#include "pullback/ops/reduce/statistics.h"

#include <nanobind/stl/string_view.h>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/reduce/sampled.h"
#include "pullback/python/define.h"
#include "pullback/python/function_table.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

void define_spread(nb::module_& module, const char* name, decltype(var)* function,
                   const char* doc) {
  module.def(
      name,
      [=](const ArrayLike& x, const AxesLike& axis, nb::handle correction, nb::handle ddof,
          bool keepdims) {
        if (!correction.is_none() && !ddof.is_none()) {
          throw ValueError(name, ": `correction` and `ddof` are the same, so give only one.");
        }
        const nb::handle given = ddof.is_none() ? correction : ddof;
        return function(x, axis, given.is_none() ? Array(0) : to_array(given), keepdims);
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "correction"_a = nb::none(),
      "ddof"_a = nb::none(), "keepdims"_a = false,
      text(doc, " The divisor is the count less `correction`, or `ddof`.", about_axes).c_str());
}

Array weighted(const Array& x, const ReducedAxes& axes, nb::handle weights, bool keepdims) {
  return average(x, axes, to_optional_array(weights), keepdims);
}

Array percentile(const Array& x, const Array& q, const ReducedAxes& axes, bool keepdims) {
  return quantile(x, q / 100, axes, keepdims);
}

void define_summaries(nb::module_& module) {
  using Summary = Entry<decltype(median)>;
  for (const auto& [name, function, doc] : {
           Summary{"count_nonzero", count_nonzero, "How many elements are not zero."},
           Summary{"median", median, "The median. NaN wins; an empty axis raises ValueError."},
           Summary{"nansum", nansum, "The sum of the elements that are not NaN."},
           Summary{"ptp", ptp, "The largest element less the smallest."},
       }) {
    define(module, name, function, "x"_a, "axis"_a = nb::none(), nb::kw_only(),
           "keepdims"_a = false, text(doc, about_axes).c_str());
  }
  module.def(
      "nanmean",
      [](const ArrayLike& x, const AxesLike& axes, const DTypeLike& dtype, bool keepdims) {
        return nanmean(astype(x, dtype.value_or(x.dtype())), axes, keepdims);
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "dtype"_a = nb::none(), "keepdims"_a = false,
      text("The mean of the elements that are not NaN, in `dtype` if it is given.", about_axes)
          .c_str());
  define_spread(module, "var", var, "The variance.");
  define_spread(module, "std", stddev, "The standard deviation.");
  define(module, "average", weighted, "x"_a, "axis"_a = nb::none(), "weights"_a = nb::none(),
         nb::kw_only(), "keepdims"_a = false,
         text("The mean, weighted by an array with the shape of `x` or the sizes of `axis`.\n"
              "Weights that sum to zero raise ValueError.",
              about_axes)
             .c_str());
  using Quantile = Entry<decltype(quantile)>;
  for (const auto& [name, function, range] :
       {Quantile{"quantile", quantile, "[0, 1]"}, Quantile{"percentile", percentile, "[0, 100]"}}) {
    define(module, name, function, "x"_a, "q"_a, "axis"_a = nb::none(), nb::kw_only(),
           "keepdims"_a = false,
           text("The ", name, "s `q`, interpolated linearly. Their axes come first. NaN wins.\n",
                "An empty axis, or a `q` outside ", range, ", raises ValueError.", about_axes)
               .c_str());
  }
  define(module, "cov", cov, "x"_a, nb::kw_only(), "rowvar"_a = true, "ddof"_a = 1,
         "The covariance matrix of the rows of `x`, or without `rowvar` of its columns.\n\n"
         "The divisor is the count less `ddof`. Raises ShapeError for more than two axes.");
  module.def(
      "select",
      [](const ArrayList& conditions, const ArrayList& choices, const ArrayLike& otherwise) {
        return select(conditions, choices, otherwise);
      },
      "condlist"_a, "choicelist"_a, "default"_a = 0,
      "For each element, the choice of the first condition that holds, or else `default`.\n\n"
      "Raises ValueError unless there are as many choices as conditions.");
}

// SciPy's two ways to place samples, as the engine's one.
Array places_or_spacing(nb::handle x, const Array& dx) {
  Array places = x.is_none() ? dx : to_array(x);
  if ((places.rank() == 0) != x.is_none()) {
    throw ShapeError(
        "The places `x` of the samples need an axis, and their spacing `dx` has none.");
  }
  return places;
}

Array integral(const Array& y, nb::handle x, const Array& dx, int axis) {
  return trapezoid(y, places_or_spacing(x, dx), axis);
}

Array running_integral(const Array& y, nb::handle x, const Array& dx, int axis,
                       nb::handle initial) {
  const Array first = initial.is_none() ? Array(0) : to_array(initial);
  if (first.rank() > 0 || (first != 0).item<bool>()) {
    throw ValueError("cumulative_trapezoid: `initial` must be None or 0.");
  }
  return cumulative_trapezoid(y, places_or_spacing(x, dx), axis, !initial.is_none());
}

Array differences(const Array& x, int n, int axis, nb::handle prepend, nb::handle append) {
  return diff(x, n, axis, to_optional_array(prepend), to_optional_array(append));
}

void define_overlaps(nb::module_& module, const char* name, decltype(convolve)* function,
                     const char* default_mode, const char* formula) {
  module.def(
      name,
      [=](const ArrayLike& a, const ArrayLike& v, std::string_view mode) {
        return function(a, v,
                        choose<Overlap>(text(name, ": `mode`"), mode, {"full", "same", "valid"}));
      },
      "a"_a, "v"_a, "mode"_a = default_mode,
      text("For each shift k, the sum over j of ", formula, ".\n\n",
           "`mode` keeps every overlap (\"full\"), as many as the longer has (\"same\"), or the\n"
           "complete ones (\"valid\"). Raises ValueError unless both are vectors with elements.")
          .c_str());
}

void define_calculus(nb::module_& module) {
  constexpr auto about_places =
      "\n\nThe samples are at `x`, or else `dx` apart. Raises ShapeError if `x` does not fit `y`.";
  define(module, "diff", differences, "x"_a, "n"_a = 1, "axis"_a = -1, "prepend"_a = nb::none(),
         "append"_a = nb::none(),
         text("The differences of neighbours along `axis`, taken `n` times, after `prepend` and\n"
              "`append` have extended it.",
              about_axis)
             .c_str());
  define(module, "trapezoid", integral, "y"_a, "x"_a = nb::none(), "dx"_a = 1.0, "axis"_a = -1,
         text("The integral along `axis`, by the trapezoidal rule.", about_places).c_str());
  define(module, "cumulative_trapezoid", running_integral, "y"_a, "x"_a = nb::none(), "dx"_a = 1.0,
         "axis"_a = -1, "initial"_a = nb::none(),
         text("`trapezoid` up to each sample. The first is left out unless `initial` is 0.",
              about_places)
             .c_str());
  define(module, "gradient", gradient, "y"_a, "x"_a, "axis"_a, "edge_order"_a);
  define(module, "polyval", polyval, "p"_a, "x"_a,
         "p[0] x**(n - 1) + ... + p[n - 1]. Raises ShapeError if `p` is a scalar.");
  define_overlaps(module, "convolve", convolve, "full", "a[k - j] v[j]");
  define_overlaps(module, "correlate", correlate, "valid", "a[k + j] v[j]");
}

const Bindings bindings([](nb::module_& module) {
  define_summaries(module);
  define_calculus(module);
});

}  // namespace
}  // namespace pullback::python
