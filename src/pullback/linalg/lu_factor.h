// The LU factors in LAPACK's and SciPy's form, to be used for several systems.
#pragma once

#include <cstdint>

#include "pullback/graph/array.h"

namespace pullback::linalg {

struct PackedLu {
  Array lu;   // (..., m, n): U, and below the diagonal L, whose own diagonal is ones.
  Array piv;  // (..., min(m, n)), int32: step i exchanged row i with row piv[i].
};

// A singular matrix has factors too, but they have no derivative past a zero pivot.
PackedLu lu_factor(const Array& a);

enum class Transposition : std::uint8_t { none, plain, conjugate };

// x with a x = b, a^T x = b or a^H x = b, for a `b` as in `solve.h`. Raises LinAlgError if a pivot
// is zero or all rounding error, and ValueError if piv[i] is not a row from i on.
Array lu_solve(const PackedLu& factors, const Array& b, Transposition trans = Transposition::none);

}  // namespace pullback::linalg
