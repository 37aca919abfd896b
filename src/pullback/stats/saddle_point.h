// The powers and gamma functions in a density, without their cancellation at large shapes.
//
// A density is a kernel, which depends on the point, and a constant, which does not and so is
// folded or computed once. For small exponents these are the plain ones. For large exponents the
// kernel is measured from its peak, and the constant is what Stirling's formula leaves: Loader's
// saddle-point form. The two change over together, so only their sum is offered. All is float64.
#pragma once

#include "pullback/graph/array.h"
#include "pullback/stats/series.h"

namespace pullback::stats::detail {

// log(z^(a - 1) exp(-z) / Gamma(a)), for a > 0 and z >= 0.
Array log_gamma_density(const Array& a, const Array& z);

// `special::betaln` of positive numbers. Most of its work is on one argument or the other, so it is
// several times cheaper where one is a scalar or known.
Array log_beta(const Array& a, const Array& b);

// A probability p, or log(p / (1 - p)).
struct Chance {
  Array value;
  bool is_logit = false;
};

// The logarithms of p^j (1 - p)^k times a constant:
// 1 / B(a, b), with j = a - 1 and k = b - 1,
Array log_beta_density(const Array& a, const Array& b, const Array& p);
// (j + k)! / (j! k!), of counts, which have no derivatives,
Array log_binomial(const Array& j, const Array& k, const Chance& p);
// and (j + k - 1)! / ((j - 1)! k!), where k is a count.
Array log_negative_binomial(const Array& j, const Array& k, const Chance& p);

}  // namespace pullback::stats::detail
