// Summaries that leave NaNs out, counts in bins, and series. The parameters have NumPy's names.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/reduce/bins.h"
#include "pullback/ops/reduce/missing.h"
#include "pullback/ops/reduce/series.h"
#include "pullback/python/define.h"
#include "pullback/python/function_table.h"

namespace pullback::python {
namespace {

using namespace nb::literals;

constexpr auto about_gaps =
    "\n\n`axis` is an integer, a tuple, or None for all axes. `keepdims` leaves them with size 1."
    "\nRaises ShapeError for an axis that `a` does not have.";

Array in_dtype(const Array& x, const std::optional<DType>& dtype) {
  return dtype ? astype(x, *dtype) : x;
}

// NaNs go before the conversion, since an integer cannot hold them.
Array with_gaps_as(int fill, const Array& x, const std::optional<DType>& dtype) {
  return dtype ? astype(where(isnan(x), fill, x), *dtype) : x;
}

Array product(const Array& x, const ReducedAxes& axes, std::optional<DType> dtype, bool keepdims) {
  return in_dtype(nanprod(with_gaps_as(1, x, dtype), axes, keepdims), dtype);
}

template <auto Running, int Neutral>
Array running(const Array& x, std::optional<int> axis, std::optional<DType> dtype) {
  return in_dtype(Running(with_gaps_as(Neutral, x, dtype), axis), dtype);
}

template <auto Spread>
Array spread(const Array& x, const ReducedAxes& axes, std::optional<DType> dtype, const Array& ddof,
             bool keepdims, nb::handle correction) {
  if (!correction.is_none() && (ddof.is_traced() || ddof.item() != 0)) {
    throw ValueError("`correction` and `ddof` are the same, so give only one.");
  }
  if (dtype && !is_inexact(*dtype)) {
    throw TypeError("The `dtype` of a variance must be floating, but is ", *dtype, ".");
  }
  const Array numbers = dtype ? astype(x, promote(x.dtype(), *dtype)) : x;
  return in_dtype(
      Spread(numbers, axes, correction.is_none() ? ddof : to_array(correction), keepdims), dtype);
}

template <auto Quantile>
Array by_method(const Array& x, const Array& q, const ReducedAxes& axes, std::string_view method,
                bool keepdims) {
  return Quantile(x, q, axes, keepdims,
                  choose<QuantileMethod>(
                      "`method`", method,
                      {"lower", "higher", "nearest", "inverted_cdf", "closest_observation",
                       "averaged_inverted_cdf", "midpoint", "linear", "interpolated_inverted_cdf",
                       "hazen", "weibull", "median_unbiased", "normal_unbiased"}));
}

void define_missing(nb::module_& module) {
  using Summary = Entry<decltype(nanmax)>;
  for (const auto& [name, function, doc] :
       {Summary{"nanmax", nanmax, "largest"}, Summary{"nanmin", nanmin, "smallest"},
        Summary{"nanmedian", nanmedian, "median"}}) {
    define(module, name, function, "a"_a, "axis"_a = nb::none(), nb::kw_only(),
           "keepdims"_a = false,
           text("The ", doc, " of the elements that are not NaN, or NaN if all are.", about_gaps)
               .c_str());
  }
  using Place = Entry<decltype(nanargmax)>;
  for (const auto& [name, function, doc] :
       {Place{"nanargmax", nanargmax, "largest"}, Place{"nanargmin", nanargmin, "smallest"}}) {
    define(module, name, function, "a"_a, "axis"_a = nb::none(), nb::kw_only(),
           "keepdims"_a = false,
           text("The first place of the ", doc, " number along `axis`, or in the flattened array.",
                "\n\nRaises ValueError for a line that is empty or all NaN.")
               .c_str());
  }
  define(module, "nanprod", product, "a"_a, "axis"_a = nb::none(), "dtype"_a = nb::none(),
         nb::kw_only(), "keepdims"_a = false,
         text("The product of the elements that are not NaN.", about_gaps).c_str());
  using Running = Entry<decltype(running<nancumsum, 0>)>;
  for (const auto& [name, function, doc] :
       {Running{"nancumsum", running<nancumsum, 0>, "`cumsum`, in which NaN counts as 0."},
        Running{"nancumprod", running<nancumprod, 1>, "`cumprod`, in which NaN counts as 1."}}) {
    define(module, name, function, "a"_a, "axis"_a = nb::none(), "dtype"_a = nb::none(), doc);
  }
  using Spread = Entry<decltype(spread<nanvar>)>;
  for (const auto& [name, function, doc] :
       {Spread{"nanvar", spread<nanvar>, "variance"},
        Spread{"nanstd", spread<nanstd>, "standard deviation"}}) {
    define(module, name, function, "a"_a, "axis"_a = nb::none(), "dtype"_a = nb::none(),
           nb::kw_only(), "ddof"_a = 0, "keepdims"_a = false, "correction"_a = nb::none(),
           text("The ", doc, " of the elements that are not NaN. The divisor is their count\n",
                "less `ddof`, or `correction`. Unless that is positive, the result is NaN.",
                about_gaps)
               .c_str());
  }
  using Quantile = Entry<decltype(by_method<nanquantile>)>;
  for (const auto& [name, function, range] :
       {Quantile{"nanquantile", by_method<nanquantile>, "[0, 1]"},
        Quantile{"nanpercentile", by_method<nanpercentile>, "[0, 100]"}}) {
    define(module, name, function, "a"_a, "q"_a, "axis"_a = nb::none(), nb::kw_only(),
           "method"_a = "linear", "keepdims"_a = false,
           text("The ", name + 3, "s `q` of the elements that are not NaN, or NaN if all are.\n",
                "Their axes come first. `method` is any of NumPy's. A `q` outside ", range,
                " raises ValueError.", about_gaps)
               .c_str());
  }
}

Array counts_of(const Array& x, nb::handle weights, const Size& minlength, nb::handle length) {
  return bincount(x, to_optional_array(weights), minlength,
                  length.is_none() ? std::nullopt : std::optional(to_size(length)));
}

HistogramOptions histogram_options(nb::handle bins, nb::handle range, nb::handle weights) {
  HistogramOptions options{.weights = to_optional_array(weights)};
  if (nb::isinstance<nb::str>(bins)) {
    options.bins = choose<BinRule>("histogram: a rule for `bins`", nb::cast<std::string_view>(bins),
                                   {"auto", "fd", "doane", "scott", "rice", "sturges", "sqrt"});
  } else {
    options.bins = to_array(bins);
  }
  if (!range.is_none()) {
    const Arrays ends = to_array(range).shape() == Shape{2} ? to_arrays(range) : Arrays();
    if (ends.empty()) {
      throw ValueError("histogram: `range` must be a pair of numbers.");
    }
    options.low = ends[0];
    options.high = ends[1];
  }
  return options;
}

std::pair<Array, Array> counts_and_edges(const Array& x, nb::handle bins, nb::handle range,
                                         std::optional<bool> density, nb::handle weights) {
  HistogramOptions options = histogram_options(bins, range, weights);
  options.density = density.value_or(false);
  const Histogram found = histogram(x, options);
  return {found.counts, found.edges};
}

Array edges_alone(const Array& x, nb::handle bins, nb::handle range, nb::handle weights) {
  return histogram_bin_edges(x, histogram_options(bins, range, weights));
}

void define_bins(nb::module_& module) {
  define(module, "bincount", counts_of, "x"_a, "weights"_a = nb::none(), "minlength"_a = 0,
         nb::kw_only(), "length"_a = nb::none(),
         "How often each of 0, 1, ... occurs in the vector `x`, or the sum of its `weights`.\n\n"
         "There is a count up to the largest number, and at least `minlength`. That size depends\n"
         "on the data, so to `vmap` over `x` give `length`, which fixes it and leaves larger\n"
         "numbers out. Raises TypeError for floats, and ValueError for a negative number.");
  define(module, "digitize", digitize, "x"_a, "bins"_a, "right"_a = false,
         "For each element, the i for which bins[i - 1] <= x < bins[i].\n\n"
         "With `right`, a bin holds its upper edge and not its lower one. The bins may also fall.\n"
         "Raises ValueError if they do neither.");
  define(module, "histogram", counts_and_edges, "a"_a, "bins"_a = 10, "range"_a = nb::none(),
         "density"_a = nb::none(), "weights"_a = nb::none(),
         "The number of elements in each bin, or the sum of their `weights`, and the edges.\n\n"
         "`bins` is the edges, a number of equal bins over `range`, or one of NumPy's rules for\n"
         "that number but \"stone\". The default range is that of the data. `density` scales the\n"
         "counts so that their integral is 1. The counts are differentiable in the weights.\n"
         "Raises ValueError for edges that fall, and for a range that is not finite.");
  define(module, "histogram_bin_edges", edges_alone, "a"_a, "bins"_a = 10, "range"_a = nb::none(),
         "weights"_a = nb::none(), "The edges that `histogram` gives.");
}

Array steps_of(const Array& x, nb::handle to_end, nb::handle to_begin) {
  return ediff1d(x, to_optional_array(to_end), to_optional_array(to_begin));
}

Array unwrapped(const Array& x, nb::handle discont, int axis, const Array& period) {
  return unwrap(x, to_optional_array(discont), axis, period);
}

Array geometric(const Array& start, const Array& stop, const Size& count, bool endpoint,
                std::optional<DType> dtype, int axis) {
  const Array first = dtype && is_complex(*dtype) ? astype(start, DType::complex128) : start;
  return in_dtype(moveaxis(geomspace(first, stop, count, endpoint), 0, axis), dtype);
}

Array correlations(const Array& x, nb::handle y, bool rowvar, std::optional<DType> dtype) {
  return corrcoef(x, to_optional_array(y), rowvar, dtype);
}

void define_series(nb::module_& module) {
  define(module, "ediff1d", steps_of, "ary"_a, "to_end"_a = nb::none(), "to_begin"_a = nb::none(),
         "The differences of neighbours in the flattened array, after `to_begin` and before\n"
         "`to_end`. Raises TypeError if those are floats and the array is not.");
  define(module, "unwrap", unwrapped, "p"_a, "discont"_a = nb::none(), "axis"_a = -1, nb::kw_only(),
         "period"_a = 2 * std::numbers::pi,
         "The phases, with whole periods added so that no step along `axis` is longer than half\n"
         "a period. Steps shorter than `discont` stay. Raises TypeError for complex numbers.");
  define(module, "geomspace", geometric, "start"_a, "stop"_a, "num"_a = 50, "endpoint"_a = true,
         "dtype"_a = nb::none(), "axis"_a = 0,
         "`num` points with a constant ratio from `start` to `stop`, along a new `axis`.\n\n"
         "`endpoint=False` leaves `stop` out. Raises ValueError if an end is zero.");
  define(module, "corrcoef", correlations, "x"_a, "y"_a = nb::none(), "rowvar"_a = true,
         nb::kw_only(), "dtype"_a = nb::none(),
         "The matrix of Pearson's correlations of the rows of `x` and then `y`, or without\n"
         "`rowvar` of their columns. Raises ShapeError for more than two axes.");
}

const Bindings bindings([](nb::module_& module) {
  define_missing(module);
  define_bins(module);
  define_series(module);
});

}  // namespace
}  // namespace pullback::python
