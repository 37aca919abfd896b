#pragma once

#include "pullback/graph/array.h"

namespace pullback {

// NumPy's matrix product: a vector is a row on the left and a column on the right, and leading
// axes broadcast.
Array matmul(const Array& a, const Array& b);

// `matmul` for derivative rules: as in `chain`, zero in either factor wins over inf and NaN.
Array chain_matmul(const Array& a, const Array& b);

}  // namespace pullback
