// Series of samples: their steps, their phases, their correlations, and geometric ones.
#pragma once

#include <numbers>
#include <optional>

#include "pullback/graph/array.h"

namespace pullback {

// The differences of neighbours in the flattened array, between `to_begin` and `to_end`.
Array ediff1d(const Array& x, const Array& to_end = {}, const Array& to_begin = {});

// Adds whole periods so that no step is longer than half a period, but leaves steps that are
// shorter than `discont`. The derivative in `x` is 1.
Array unwrap(const Array& x, const Array& discont = {}, int axis = -1,
             const Array& period = 2 * std::numbers::pi);

// Points with a constant ratio along a new first axis, in double precision. Neither end may be 0.
// Between real ends of opposite signs they are NaN, and between complex ones they form a spiral.
Array geomspace(const Array& start, const Array& stop, const Size& count = 50,
                bool endpoint = true);

// Pearson's coefficients of the variables in `x` and then `y`, which are as `cov` takes them. They
// are in double precision unless `dtype` is given.
Array corrcoef(const Array& x, const Array& y = {}, bool rowvar = true,
               std::optional<DType> dtype = std::nullopt);

}  // namespace pullback
