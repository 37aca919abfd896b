// Matrices that are made from vectors or from other matrices. All keep integers as they are.
#pragma once

#include "pullback/graph/array.h"

namespace pullback::linalg {

// The blocks along a diagonal, among zeros. A scalar or a vector is one row, and leading axes
// broadcast. No blocks give shape (1, 0), as in SciPy.
Array block_diag(const Arrays& blocks);

// The matrices with the first column `c` and the first row `r`, whose r[..., 0] is not read. An
// undefined `r` is conj(c).
Array toeplitz(const Array& c, const Array& r = {});

// The matrices whose columns are `c`, rolled down by one more each time.
Array circulant(const Array& c);

// The product of two matrices or more, in the order that takes the fewest multiplications. The
// first and the last may be vectors. A size that is open counts as a large one.
Array multi_dot(const Arrays& factors);

}  // namespace pullback::linalg
