// Sums of exponentials, without overflow. Integers become float64.
#pragma once

#include "pullback/ops/reduce/reduce.h"

namespace pullback {

// log(sum(exp(x))), which is -inf over no elements. Infinite largest elements share the derivative
// equally, as in `logaddexp`.
Array logsumexp(const Array& x, const ReducedAxes& axes = std::nullopt, bool keepdims = false);

// exp(x) / sum(exp(x)), and its logarithm. As in SciPy, the default is all axes.
Array softmax(const Array& x, const ReducedAxes& axes = std::nullopt);
Array log_softmax(const Array& x, const ReducedAxes& axes = std::nullopt);

}  // namespace pullback
