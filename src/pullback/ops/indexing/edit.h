// Putting slices in, taking them out, and turning an array. Without an axis, `x` is flattened.
#pragma once

#include <cstdint>
#include <optional>

#include "pullback/ops/shape/shape.h"

namespace pullback {

// `values`, in the dtype of `x`, before its slices at `places`: an integer, a vector of them or a
// mask. One place takes any number of slices, which for a scalar run along the first axis of
// `values`. Several take one each.
Array insert(const Array& x, const Array& places, const Array& values,
             std::optional<int> axis = std::nullopt);

// `x` without its slices at `places`: integers, which may repeat, or a mask. Unless there is just
// one, the size of the result depends on their values. It is `delete` in Python.
Array erase(const Array& x, const Array& places, std::optional<int> axis = std::nullopt);

// Turned by `k` right angles, from the first of two axes toward the second.
Array rot90(const Array& x, std::int64_t k = 1, const Axes& axes = {0, 1});

}  // namespace pullback
