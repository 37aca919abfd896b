#include "pullback/ops/reduce/bins.h"

#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/indexing/index.h"
#include "pullback/ops/indexing/places.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/reduce/missing.h"
#include "pullback/ops/reduce/sampled.h"
#include "pullback/ops/reduce/statistics.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/repeat.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

void require_real(std::string_view caller, std::string_view name, const Array& x) {
  if (x.is_complex()) {
    throw TypeError(caller, ": `", name, "` must be real, but is ", x.type(), ".");
  }
}

void require_vector(std::string_view caller, std::string_view name, const Array& x) {
  if (x.rank() != 1) {
    throw ShapeError(caller, ": `", name, "` must be a vector, but has shape ", x.shape(), ".");
  }
}

// As a vector. Undefined weights count.
Array weights_for(std::string_view caller, const Array& x, const Array& weights) {
  if (!weights.defined()) {
    return ones({element_count(x.shape())}, DType::int64);
  }
  return ravel(conform(weights, x.shape(), [&] {
    return text(caller, ": `weights` has shape ", weights.shape(), ", but the data have ",
                x.shape());
  }));
}

// Whether `holds(earlier, later)` for all neighbours.
Array is_ordered(const Array& vector, decltype(less) holds) {
  return all(holds(index(vector, {Range{.stop = -1}}), index(vector, {Range{.start = 1}})));
}

std::pair<Array, Array> outer_edges(const Array& data, const HistogramOptions& options) {
  Array low = options.low;
  Array high = options.high;
  if (!low.defined() || !high.defined()) {
    const Array numbers = astype(data, result_type({data, 1.0}));
    const Array is_empty = equal(data.shape(0), 0);
    const auto with = [&](double end) {
      return concat({numbers, full({1}, end, numbers.dtype())});
    };
    low = low.defined() ? low : where(is_empty, 0, min(with(infinity)));
    high = high.defined() ? high : where(is_empty, 1, max(with(-infinity)));
  }
  for (const Array& end : {low, high}) {
    require_real("histogram", "range", end);
    if (end.rank() > 0) {
      throw ShapeError("histogram: `range` must hold scalars, but has shape ", end.shape(), ".");
    }
  }
  detail::require(isfinite(low) & isfinite(high) & (low <= high), ErrorKind::value,
                  "histogram: the range from {} to {} must be finite, and must not fall.",
                  {low, high});
  const Array margin = where(low == high, 0.5, 0.0).with_weak(true);
  return {low - margin, high + margin};
}

// The formulas are those of NumPy's `histogram_bin_edges`. NaNs in `x` are left out.
Array bin_width(const Array& x, BinRule rule) {
  const Array n = astype(sum(~isnan(x)), DType::float64);
  const Array span = nanmax(x) - nanmin(x);
  switch (rule) {
    case BinRule::sqrt:
      return span / sqrt(n);
    case BinRule::sturges:
      return span / (log2(n) + 1);
    case BinRule::rice:
      return span / (2 * pow(n, 1.0 / 3));
    case BinRule::scott:
      return pow(24 * std::sqrt(std::numbers::pi) / n, 1.0 / 3) * nanstd(x);
    case BinRule::fd:
      return 2 * (nanquantile(x, 0.75) - nanquantile(x, 0.25)) * pow(n, -1.0 / 3);
    case BinRule::doane: {
      const Array skewness = nanmean(pow((x - nanmean(x)) / nanstd(x), 3));
      const Array its_error = sqrt(6 * (n - 2) / ((n + 1) * (n + 3)));
      return span / (1 + log2(n) + log2(1 + abs(skewness) / its_error));
    }
    default:
      return minimum(maximum(bin_width(x, BinRule::fd), bin_width(x, BinRule::sqrt) / 2),
                     bin_width(x, BinRule::sturges));
  }
}

// One bin where the rule gives no width, as for no data or equal ones.
Array bin_count(const Array& data, BinRule rule, const Array& low, const Array& high) {
  const Array inside =
      where((data >= low) & (data <= high), astype(data, DType::float64), not_a_number);
  const Array width = bin_width(concat({inside, not_a_number}), rule);
  const Array allowed = is_floating(data.dtype()) ? width : maximum(width, 1);
  return astype(where(width > 0, ceil((high - low) / allowed), 1), DType::int64);
}

}  // namespace

Array bincount(const Array& x, const Array& weights, const Size& minlength,
               const std::optional<Size>& length) {
  require_vector("bincount", "x", x);
  require_real("bincount", "weights", weights);
  const Array ids = detail::as_indices("bincount", "x", x);
  detail::require(all(ids >= 0), ErrorKind::value, "bincount: `x` must not be negative.");
  detail::require(greater_equal(min_size(minlength, length.value_or(0)), 0), ErrorKind::value,
                  "bincount: `minlength` and `length` must not be negative.");
  const Array terms =
      weights_for("bincount", x, weights.defined() ? astype(weights, DType::float64) : weights);
  if (length) {
    return slice(segment_sum(terms, minimum(ids, *length), *length + 1), 0, 0, *length);
  }
  return segment_sum(terms, ids, max_size(Size(max(concat({-1, ids}))) + 1, minlength));
}

Array digitize(const Array& x, const Array& bins, bool right) {
  require_real("digitize", "x", x);
  require_real("digitize", "bins", bins);
  require_vector("digitize", "bins", bins);
  const Array rises = is_ordered(bins, less_equal);
  detail::require(rises | is_ordered(bins, greater_equal), ErrorKind::value,
                  "digitize: `bins` must be monotonically increasing or decreasing.");
  const Array place = searchsorted(where(rises, bins, flip(bins)), x.with_weak(false),
                                   right ? Side::left : Side::right);
  return where(rises, place, subtract(bins.shape(0), place));
}

Array histogram_bin_edges(const Array& x, const HistogramOptions& options) {
  require_real("histogram", "a", x);
  const Array* bins = std::get_if<Array>(&options.bins);
  if (bins == nullptr && options.weights.defined()) {
    throw TypeError("histogram: the rules for `bins` take no `weights`. Give a number of bins.");
  }
  if (bins != nullptr && bins->rank() > 0) {
    require_real("histogram", "bins", *bins);
    require_vector("histogram", "bins", *bins);
    detail::require(greater(bins->shape(0), 0) & is_ordered(*bins, less_equal), ErrorKind::value,
                    "histogram: `bins` must hold edges that increase monotonically.");
    return *bins;
  }
  const Array data = ravel(x);
  const auto [low, high] = outer_edges(data, options);
  const Size count(bins != nullptr ? detail::as_indices("histogram", "bins", *bins)
                                   : bin_count(data, std::get<BinRule>(options.bins), low, high));
  detail::require(greater(count, 0), ErrorKind::value,
                  "histogram: the number of `bins` must be positive, but is {}.", {count});
  Array edges = astype(linspace(low, high, count + 1), result_type({low, high, data, 1.0}));
  detail::require(is_ordered(edges, less), ErrorKind::value,
                  "histogram: the range from {} to {} is too narrow for {} bins.",
                  {low, high, count});
  return edges;
}

Histogram histogram(const Array& x, const HistogramOptions& options) {
  const Array edges = histogram_bin_edges(x, options);
  const Array data = ravel(x);
  const Size count = edges.shape(0) - 1;
  // Place 0 is below the bins, and the last place is above them.
  const Array places = where(data == index(edges, {std::int64_t{-1}}), count,
                             searchsorted(edges, data, Side::right));
  const Array totals = segment_sum(weights_for("histogram", x, options.weights), places, count + 2);
  const Array counts = slice(totals, 0, 1, count);
  if (!options.density) {
    return {counts, edges};
  }
  return {counts / astype(diff(edges), DType::float64) / sum(counts), edges};
}

}  // namespace pullback
