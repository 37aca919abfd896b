// The special functions of statistics and machine learning, as in `scipy.special`. They keep their
// relative accuracy far into their tails, and so do their derivatives. Integers become float64.
#pragma once

#include "pullback/graph/array.h"

namespace pullback {

// 1 / (1 + exp(-x)), its logarithm and its inverse.
Array sigmoid(const Array& x);
Array log_sigmoid(const Array& x);
Array logit(const Array& p);
// log(1 + exp(x)).
Array softplus(const Array& x);

// x log(y) and x log(1 + y), which are 0 where x is, unless y is NaN.
Array xlogy(const Array& x, const Array& y);
Array xlog1py(const Array& x, const Array& y);

Array erf(const Array& x);
Array erfc(const Array& x);
// The standard normal distribution function, its logarithm and its inverse.
Array ndtr(const Array& x);
Array log_ndtr(const Array& x);
Array ndtri(const Array& p);

// log |Gamma(x)|, its derivative, and the derivative of that of an `order` from 0 to 100. Near
// their zeros at negative x, the error is absolute.
Array lgamma(const Array& x);
Array digamma(const Array& x);
Array polygamma(int order, const Array& x);

}  // namespace pullback
