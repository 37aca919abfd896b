#pragma once

#include "pullback/ops/elementwise/arithmetic.h"

namespace pullback::detail {

// `x` as float64 or complex128.
inline Array in_double(const Array& x) { return astype(x, promote(x.dtype(), DType::float64)); }

}  // namespace pullback::detail
