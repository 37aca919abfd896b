// Complex matrices as real ones of twice the size, in which x + iy is the block [x -y; y x]. Sums,
// products, inverses and conjugate transposes carry over. Factors do too, but not to rounding: the
// errors break the blocks, and mending those costs a factor of the condition number.
#pragma once

#include "pullback/linalg/arguments.h"
#include "pullback/ops/complex/complex.h"

namespace pullback::linalg::detail {

Array real_blocks(const Array& z);
// The nearest complex matrices, which have the shape of `like`.
Array from_real_blocks(const Array& blocks, const Array& like);

// Calls `solve` on the first column of each block of `b`, and reads its result in the same way.
// `rows` is twice those of `b`.
Array solve_in_blocks(const Array& b, const Size& rows, FunctionRef<Array(const Array&)> solve);

// The matrices `a` of a system, in the precision that they share with `b`. Real ones stay real.
Array as_coefficients(const Array& a, const Array& b);

}  // namespace pullback::linalg::detail
