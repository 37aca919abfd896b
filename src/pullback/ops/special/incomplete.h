// The regularised incomplete gamma and beta functions, and Student's distribution, under the names
// of `scipy.special`. They follow the conventions of `special.h`, and have derivatives in every
// argument: mixed ones to order 5 or more, and to order 17 in one. Each logarithm is accurate where
// its function underflows, and where that is nearly 1.
#pragma once

#include "pullback/graph/array.h"

namespace pullback::special {

// The lower and upper tails of the gamma distribution. NaN if a or x is negative, or both are 0.
Array gammainc(const Array& a, const Array& x);
Array gammaincc(const Array& a, const Array& x);
Array log_gammainc(const Array& a, const Array& x);
Array log_gammaincc(const Array& a, const Array& x);

// Those of the beta distribution. NaN if a or b is negative, both are 0, or x is outside [0, 1].
Array betainc(const Array& a, const Array& b, const Array& x);
Array betaincc(const Array& a, const Array& b, const Array& x);
// Only the smaller of x and `one_minus_x` is read, and has a derivative, so both must be traced
// from the same source. The upper tail is log_betainc(b, a, one_minus_x, x).
Array log_betainc(const Array& a, const Array& b, const Array& x, const Array& one_minus_x);

// The x at which each of those tails is y. NaN unless the shapes are positive and finite.
Array gammaincinv(const Array& a, const Array& y);
Array gammainccinv(const Array& a, const Array& y);
Array betaincinv(const Array& a, const Array& b, const Array& y);
Array betainccinv(const Array& a, const Array& b, const Array& y);

// The probability that Student's variable is below t. NaN unless df > 0, which may be infinite.
Array stdtr(const Array& df, const Array& t);
Array log_stdtr(const Array& df, const Array& t);

}  // namespace pullback::special
