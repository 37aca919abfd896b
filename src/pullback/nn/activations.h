// Activations, beyond `tanh`, `sigmoid` and `softplus`. At 0 a kinked one has the mean of its two
// slopes, as `maximum` has.
#pragma once

#include "pullback/graph/array.h"

namespace pullback::nn {

Array relu(const Array& x);
Array leaky_relu(const Array& x, const Array& negative_slope = 0.01);
// x above 0, and alpha (exp(x) - 1) below.
Array elu(const Array& x, const Array& alpha = 1.0);
// x ndtr(x), not its approximation by tanh.
Array gelu(const Array& x);
// x sigmoid(x).
Array silu(const Array& x);

// Those of `ops/reduce/softmax.h`, but over the last axis by default. A logit of -inf masks its
// class.
Array softmax(const Array& x, int axis = -1);
Array log_softmax(const Array& x, int axis = -1);

}  // namespace pullback::nn
