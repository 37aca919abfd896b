#pragma once

#include "pullback/core/tensor.h"

namespace pullback::detail {

// out[..., i, j] = sum over k of a[..., i, k] b[..., k, j].
//
// All three have one dtype, any of the five, and the same leading dims. `a` and `b` may have any
// strides, zero included; `out` is row-major. Any dim may be zero.
//
// Returns false only if `out` is known to hold no NaN.
bool gemm(const Tensor& a, const Tensor& b, const Tensor& out);

}  // namespace pullback::detail
