// The factorisations of complex matrices, and the rules that they share with the real ones.
#pragma once

#include "pullback/linalg/arguments.h"

namespace pullback::linalg::detail {

// L L^H = (a + a^H) / 2. A member that fails has NaN from the failed pivot on.
Array complex_cholesky(const Array& a);
// The packed factors, and as rows of float64 the swaps and the lost pivots. k = min(m, n).
Arrays complex_lu(const Array& a, const Size& k);
// Q, R, and a complement of `extra` columns that is a constant to every derivative.
Arrays complex_qr(const Array& a, const Size& k, const Size& extra);

Array complex_triangular_solve(const Array& t, Triangle triangle, const Array& b);

Array complex_det(const Array& a);
// The phase of the determinant, and the logarithm of its modulus.
Arrays complex_slogdet(const Array& a);

// `x`, with zeros for the elements that a solve with this triangle does not read.
Array within(Triangle triangle, const Array& x);
// Of a real factor.
Array cholesky_tangent(const Array& l, const Array& a_dot);
// Of the packed factors, given what `complex_lu` gives.
Array lu_tangent(const Arrays& factors, const Array& a_dot);
// Of Q and R.
Arrays qr_tangents(const Array& a, const Array& q, const Array& r, const Array& a_dot);
// The derivative of the cofactors of A along some directions, and `another`.
Array cofactor_derivative_along(Arrays a_and_directions, const Array& another);

}  // namespace pullback::linalg::detail
