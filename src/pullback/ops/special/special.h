// The functions of `scipy.special`, under its names. From `gamma` on, they compute in float64 and
// round to the dtype of their arguments, of which integers become float64. Outside its domain a
// function and its derivatives are NaN. Only `lambertw` and `wofz` take complex numbers, and the
// others raise TypeError for them.
#pragma once

#include "pullback/graph/array.h"
#include "pullback/ops/elementwise/special.h"
#include "pullback/ops/reduce/softmax.h"

namespace pullback::special {

using pullback::digamma, pullback::polygamma, pullback::xlog1py, pullback::xlogy;
using pullback::erf, pullback::erfc, pullback::log_ndtr, pullback::ndtr, pullback::ndtri;
using pullback::log_softmax, pullback::logsumexp, pullback::softmax;
using pullback::logit, pullback::softplus;

inline Array expit(const Array& x) { return sigmoid(x); }
inline Array log_expit(const Array& x) { return log_sigmoid(x); }
inline Array gammaln(const Array& x) { return lgamma(x); }
inline Array psi(const Array& x) { return digamma(x); }

// Exact at the integers up to 23, and NaN at the negative ones.
Array gamma(const Array& x);
Array gammasgn(const Array& x);
// gamma(n + 1), and 0 for n < 0.
Array factorial(const Array& n);
// Gamma(a) Gamma(b) / Gamma(a + b), and the logarithm of its size.
Array beta(const Array& a, const Array& b);
Array betaln(const Array& a, const Array& b);
// The ways to choose k of n things, which is 0 for a negative argument or if there are too few.
Array comb(const Array& n, const Array& k, bool repetition = false);
// The logarithm of the gamma function in d dimensions. Raises unless a > (d - 1) / 2.
Array multigammaln(const Array& a, int d);

Array erfinv(const Array& y);
Array erfcinv(const Array& y);
// exp(x^2) erfc(x).
Array erfcx(const Array& x);
// Dawson's integral.
Array dawsn(const Array& x);
// Faddeeva's exp(-z^2) erfc(-i z), which is complex.
Array wofz(const Array& z);
// The convolution of a normal and a Cauchy density. Either width may be 0, and neither negative.
Array voigt_profile(const Array& x, const Array& sigma, const Array& gamma);

// Bessel functions of order 0 and 1. A final "e" scales I by exp(-|x|), and K by exp(x).
Array j0(const Array& x);
Array j1(const Array& x);
Array y0(const Array& x);
Array y1(const Array& x);
Array i0(const Array& x);
Array i1(const Array& x);
Array i0e(const Array& x);
Array i1e(const Array& x);
Array k0(const Array& x);
Array k1(const Array& x);
Array k0e(const Array& x);
Array k1e(const Array& x);

// The same of any real order. A derivative in `v` raises TypeError, except for K.
Array jv(const Array& v, const Array& x);
Array yv(const Array& v, const Array& x);
Array iv(const Array& v, const Array& x);
Array ive(const Array& v, const Array& x);
Array kv(const Array& v, const Array& x);
Array kve(const Array& v, const Array& x);

// The complex w with w exp(w) = z on the branch k. On a cut, the sign of a zero chooses the side.
Array lambertw(const Array& z, const Array& k = 0);

// The exponential integrals E1 and Ei.
Array exp1(const Array& x);
Array expi(const Array& x);
// (exp(x) - 1) / x, which is smooth at 0.
Array exprel(const Array& x);
// (x^lambda - 1) / lambda, which is smooth at lambda = 0, and the same of 1 + x.
Array boxcox(const Array& x, const Array& lambda);
Array boxcox1p(const Array& x, const Array& lambda);

// -x log(x), which is 0 at 0 and -inf below.
Array entr(const Array& x);
// x log(x / y), which is 0 where x = 0 <= y, and otherwise inf unless both are positive.
Array rel_entr(const Array& x, const Array& y);

// The complete elliptic integrals, of the parameter m = k^2 <= 1.
Array ellipk(const Array& m);
Array ellipe(const Array& m);

}  // namespace pullback::special
