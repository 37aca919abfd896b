// An elementwise operation on a large array as machine code, without `jit`.
#pragma once

#include "pullback/ops/elementwise/elementwise_op.h"

namespace pullback::detail {

// Fills the row-major `output` with `op` of `inputs` by a compiled kernel. Declines, returning
// false, where the plain loop is about as fast.
bool run_compiled(const ElementwiseOp& op, const Tensors& inputs, const Tensor& output);

}  // namespace pullback::detail
