// Summaries of arrays. Unless noted, integers and bools become float64.
#pragma once

#include <optional>

#include "pullback/ops/reduce/reduce.h"

namespace pullback {

// Divides by the count less `correction`, which is NumPy's ddof. Where all the elements are equal,
// the derivative of `stddev` is 0, as that of a norm is at 0. It is `std` in Python.
Array var(const Array& x, const ReducedAxes& axes = std::nullopt, const Array& correction = 0,
          bool keepdims = false);
Array stddev(const Array& x, const ReducedAxes& axes = std::nullopt, const Array& correction = 0,
             bool keepdims = false);

// The weights have the shape of `x`, or the sizes of `axes`. They must not sum to zero.
// Undefined weights are equal.
Array average(const Array& x, const ReducedAxes& axes, const Array& weights, bool keepdims = false);

// NaN wins, and an empty axis raises. Quantiles interpolate linearly; the axes of `q` come first.
Array median(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);
Array quantile(const Array& x, const Array& q, const ReducedAxes& axes = std::nullopt,
               bool keepdims = false);

// These leave NaNs out.
Array nansum(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);
Array nanmean(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);

// max - min, in the dtype of `x`.
Array ptp(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);
// As int64.
Array count_nonzero(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);

// Of variables in rows, or without `rowvar` in columns. One variable gives a scalar.
Array cov(const Array& x, bool rowvar = true, const Array& correction = 1);

// The choice of the first condition that holds, or else `otherwise`.
Array select(const Arrays& conditions, const Arrays& choices, const Array& otherwise = 0);

}  // namespace pullback
