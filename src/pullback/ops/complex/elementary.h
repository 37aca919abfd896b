// Arithmetic and the elementary functions of complex numbers, for the rules' `on_complex`.
//
// Each is a formula in real operations on the parts, so it fuses and differentiates as those do.
// A formula is smooth wherever its function is, the axes included, since no derivative may pass
// through an `abs` or a `copysign` there. Of two operands one may be real, and then counts as
// having +0 for its imaginary part, as in NumPy: the sign of a zero chooses the side of a cut.
#pragma once

#include "pullback/graph/array.h"

namespace pullback::complex_math {

Array add(const Array& a, const Array& b);
Array subtract(const Array& a, const Array& b);
Array multiply(const Array& a, const Array& b);
Array square(const Array& z);
Array divide(const Array& a, const Array& b);
Array reciprocal(const Array& z);
Array pow(const Array& a, const Array& b);
// z / |z|, and 0 at 0.
Array sign(const Array& z);

Array equal(const Array& a, const Array& b);
Array not_equal(const Array& a, const Array& b);
Array isnan(const Array& z);
Array isinf(const Array& z);
Array isfinite(const Array& z);

Array sqrt(const Array& z);
Array exp(const Array& z);
Array exp2(const Array& z);
Array expm1(const Array& z);
Array log(const Array& z);
Array log2(const Array& z);
Array log10(const Array& z);
Array log1p(const Array& z);

Array sin(const Array& z);
Array cos(const Array& z);
Array tan(const Array& z);
Array sinc(const Array& z);
Array asin(const Array& z);
Array acos(const Array& z);
Array atan(const Array& z);

Array sinh(const Array& z);
Array cosh(const Array& z);
Array tanh(const Array& z);
Array asinh(const Array& z);
Array acosh(const Array& z);
Array atanh(const Array& z);

// a b, but 0 for 0 * inf and 0 * NaN. Unlike `chain`, it keeps the sign of any other zero.
Array product_or_zero(const Array& a, const Array& b);

// a < b, for a choice between two formulas of one smooth function. A solve need not locate it.
Array below_seam(const Array& a, const Array& b);
// Whether |a| < |b|, likewise.
Array smaller_at_seam(const Array& a, const Array& b);

}  // namespace pullback::complex_math
