// Reductions. Sums add in fixed chunks, in double precision, so that they do not depend on the
// number of threads.
#pragma once

#include <optional>

#include "pullback/ops/shape/shape.h"

namespace pullback {

// No axes given means all of them.
using ReducedAxes = std::optional<Axes>;

// Bools and integers sum to int64.
Array sum(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);
Array mean(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);
// NaN wins, ties share the derivative equally, and an empty axis raises.
Array max(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);
Array min(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);
Array any(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);
Array all(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);

namespace detail {

// Sorted and in [0, rank). Raises, naming `caller`, for one that is out of range or repeated.
Axes checked_axes(std::string_view caller, const ReducedAxes& axes, int rank);

}  // namespace detail
}  // namespace pullback
