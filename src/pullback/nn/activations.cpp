#include "pullback/nn/activations.h"

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/elementwise/special.h"
#include "pullback/ops/reduce/softmax.h"

namespace pullback::nn {
namespace {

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

Array softmax(const Array& x, int axis) { return pullback::softmax(x, Axes{axis}); }
Array log_softmax(const Array& x, int axis) { return pullback::log_softmax(x, Axes{axis}); }

}  // namespace pullback::nn
