// Summaries that leave NaNs out, beside `nansum` and `nanmean` of `ops/reduce/statistics.h`. An
// element that is left out has a derivative of zero.
#pragma once

#include <cstdint>
#include <optional>

#include "pullback/ops/reduce/reduce.h"

namespace pullback {

// NaN for a line of nothing else. An empty axis raises.
Array nanmax(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);
Array nanmin(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);

// A line that holds no number raises.
Array nanargmax(const Array& x, std::optional<int> axis = std::nullopt, bool keepdims = false);
Array nanargmin(const Array& x, std::optional<int> axis = std::nullopt, bool keepdims = false);

Array nanprod(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);
Array nancumsum(const Array& x, std::optional<int> axis = std::nullopt);
Array nancumprod(const Array& x, std::optional<int> axis = std::nullopt);

// NaN for a line that has no more numbers than `correction`.
Array nanvar(const Array& x, const ReducedAxes& axes = std::nullopt, const Array& correction = 0,
             bool keepdims = false);
Array nanstd(const Array& x, const ReducedAxes& axes = std::nullopt, const Array& correction = 0,
             bool keepdims = false);

// NumPy's names. The first five pick an element, and so keep an integer dtype.
enum class QuantileMethod : std::uint8_t {
  lower,
  higher,
  nearest,
  inverted_cdf,
  closest_observation,
  averaged_inverted_cdf,
  midpoint,
  linear,
  interpolated_inverted_cdf,
  hazen,
  weibull,
  median_unbiased,
  normal_unbiased,
};

// NaN for a line that holds no number. The axes of `q` come first.
Array nanmedian(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);
Array nanquantile(const Array& x, const Array& q, const ReducedAxes& axes = std::nullopt,
                  bool keepdims = false, QuantileMethod method = QuantileMethod::linear);
Array nanpercentile(const Array& x, const Array& q, const ReducedAxes& axes = std::nullopt,
                    bool keepdims = false, QuantileMethod method = QuantileMethod::linear);

}  // namespace pullback
