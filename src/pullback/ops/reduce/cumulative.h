// Running sums and products. Their derivatives never divide, so zeros are right at every order.
#pragma once

#include <optional>

#include "pullback/ops/reduce/reduce.h"

namespace pullback {

// Without an axis, these run over the flattened array. Bools and integers give int64.
Array cumsum(const Array& x, std::optional<int> axis = std::nullopt);
Array cumprod(const Array& x, std::optional<int> axis = std::nullopt);

// The standard's forms: only a vector may go without an axis, and `include_initial` puts the sum or
// product of no elements first.
Array cumulative_sum(const Array& x, std::optional<int> axis = std::nullopt,
                     bool include_initial = false);
Array cumulative_prod(const Array& x, std::optional<int> axis = std::nullopt,
                      bool include_initial = false);

Array prod(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);

namespace detail {

// `cumprod` along the last axis, begun again wherever `starts`, which broadcasts, holds.
Array cumprod_by_runs(const Array& x, const Array& starts);

}  // namespace detail
}  // namespace pullback
