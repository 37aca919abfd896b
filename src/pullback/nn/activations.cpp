#include "pullback/nn/activations.h"

#include "pullback/ops/arithmetic.h"
#include "pullback/ops/math.h"
#include "pullback/ops/reduce.h"
#include "pullback/ops/special.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::nn {
namespace {

// Any shift leaves a softmax as it is, so this one needs no derivative.
Array below_peak(const Array& x, int axis) { return x - max(stop_gradient(x), Axes{axis}, true); }

// x times its gate, and 0 at x = -inf.
Array gated(const Array& x, const Array& gate) { return chain(astype(x, gate.dtype()), gate); }

}  // namespace

Array relu(const Array& x) { return maximum(x, 0); }

Array leaky_relu(const Array& x, const Array& negative_slope) {
  return relu(x) + negative_slope * minimum(x, 0);
}

Array elu(const Array& x, const Array& alpha) { return relu(x) + alpha * expm1(minimum(x, 0)); }
Array gelu(const Array& x) { return gated(x, ndtr(x)); }
Array silu(const Array& x) { return gated(x, sigmoid(x)); }

Array softmax(const Array& x, int axis) {
  const Array weights = exp(below_peak(x, axis));
  return weights / sum(weights, Axes{axis}, true);
}

Array log_softmax(const Array& x, int axis) {
  const Array shifted = below_peak(x, axis);
  return shifted - log(sum(exp(shifted), Axes{axis}, true));
}

}  // namespace pullback::nn
