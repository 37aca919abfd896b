// The Cholesky factor. Like all of `linalg`, it is batched over leading axes and takes float32 or
// float64; integers become float64.
#pragma once

#include "pullback/graph/array.h"

namespace pullback::linalg {

// The lower triangular L with L L^T = (a + a^T) / 2, or its transpose if `upper`. Raises
// LinAlgError unless `a` is finite, near to symmetric and positive definite.
Array cholesky(const Array& a, bool upper = false);

struct CholeskyResult {
  Array factor;  // NaN from the failed pivot on.
  Array ok;      // A bool for each member.
};

// Reports failure instead of raising. A failed member that `where` masks adds nothing to gradients.
CholeskyResult cholesky_ex(const Array& a, bool upper = false);

// The log density at the vectors `x` of the normal distribution with that mean and covariance.
// Unless it `raises`, it is NaN for a covariance that fails, as `cholesky_ex` is.
Array mvn_logpdf(const Array& x, const Array& mean, const Array& cov, bool raises = true);

}  // namespace pullback::linalg
