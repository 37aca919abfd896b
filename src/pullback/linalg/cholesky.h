// The Cholesky factor. Like all of `linalg`, it is batched over leading axes and takes floats or
// complex numbers; integers become float64.
#pragma once

#include "pullback/graph/array.h"

namespace pullback::linalg {

// The lower triangular L with L L^H = (a + a^H) / 2, or L^H if `upper`. Raises
// LinAlgError unless `a` is finite, near to Hermitian and positive definite.
Array cholesky(const Array& a, bool upper = false);

struct CholeskyResult {
  Array factor;  // NaN from the failed pivot on.
  Array ok;      // A bool for each member.
};

// Reports failure instead of raising. A failed member that `where` masks adds nothing to gradients.
CholeskyResult cholesky_ex(const Array& a, bool upper = false);

// The log density at the real vectors `x` of the normal distribution with that mean and covariance.
// Unless it `raises`, it is NaN for a covariance that fails, as `cholesky_ex` is.
Array mvn_logpdf(const Array& x, const Array& mean, const Array& cov, bool raises = true);

}  // namespace pullback::linalg
