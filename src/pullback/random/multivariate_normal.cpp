// mean + R z, for normal z and R R^T = cov.
#include <limits>

#include "pullback/graph/parts.h"
#include "pullback/linalg/arguments.h"
#include "pullback/linalg/cholesky.h"
#include "pullback/linalg/spectral.h"
#include "pullback/ops/elementwise/chain.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/random/arguments.h"
#include "pullback/random/kernels.h"
#include "pullback/random/random.h"

namespace pullback::random {
namespace {

using namespace detail;

constexpr std::string_view caller = "random.multivariate_normal";

Array triangular_root(const Array& cov) {
  auto [factor, ok] = linalg::cholesky_ex(cov);
  require(all(ok), ErrorKind::linalg,
          text(caller, ": `cov` must be finite, symmetric and positive definite. If it may be ",
               "singular, pass method=\"eigh\"."));
  return factor;
}

// The symmetric root of the correlations, so that neither units nor the signs of eigenvectors
// matter. Eigenvalues within rounding of zero count as zero, which keeps the draws in the range.
Array symmetric_root(const Array& cov) {
  const double epsilon = cov.dtype() == DType::float32 ? std::numeric_limits<float>::epsilon()
                                                       : std::numeric_limits<double>::epsilon();
  const double noise = 16 * epsilon;
  const std::string complaint = text(caller, ": `cov` must be finite and positive semidefinite. ",
                                     "If rounding is to blame, add jitter to its diagonal.");
  const Array variances = expand_dims(diagonal(cov), -1);
  const Array varies = variances > 0;
  require(all(isfinite(cov) & (varies | (cov == 0))), ErrorKind::linalg, complaint);
  const Array units = sqrt(where(varies, variances, 1));
  const Array correlations = cov / units / matrix_transpose(units);
  const Array spectrum = expand_dims(linalg::eigvalsh(stop_gradient(correlations)), -1);
  const Array largest = maximum(max(spectrum, Axes{-2}, true), 1);
  const Array least = min(spectrum, Axes{-2}, true) / largest;
  require(all(least > -64 * noise), ErrorKind::linalg, complaint);
  const Array root = linalg::funmh(correlations / largest, [noise](const Array& w) {
    return where(w > noise, sqrt(where(w > noise, w, 1)), 0);
  });
  // A change that raises the rank moves the root at an infinite rate.
  return pullback::detail::jumping_slope(where(varies, units, 0) * sqrt(largest) * root,
                                         least <= 2 * noise, cov);
}

}  // namespace

Array multivariate_normal(const Array& key, const Array& mean, const Array& cov,
                          const std::optional<Shape>& shape, std::optional<DType> dtype,
                          CovarianceRoot method) {
  pullback::detail::require_real(caller, mean);
  pullback::detail::require_real(caller, cov);
  const DType result = floating_dtype(caller, dtype, {mean, cov});
  const Array matrices = linalg::detail::as_square(caller, cov, "cov");
  const auto complaint = [&] {
    return text(caller, ": the last axis of `mean` must match `cov`, but the shapes are ",
                mean.shape(), " and ", cov.shape());
  };
  if (mean.rank() == 0) {
    throw ShapeError(complaint(), ".");
  }
  const Array centres = conform(astype(mean, result), -1, matrices.shape(-1), complaint);
  require(all(isfinite(centres)), ErrorKind::value, text(caller, ": `mean` must be finite."));
  const Shape row(matrices.shape().begin(), matrices.shape().end() - 1);
  Shape whole = shape ? *shape : broadcast_shapes(caller, {centres.shape(), row});
  if (shape) {
    whole.push_back(row.back());
  }
  const Array z = astype(normal_from_bits(draw_bits(caller, key, whole)), result);
  broadcast_as(caller, diagonal(matrices), whole);  // Only to check the shapes.
  const Array root = astype(
      method == CovarianceRoot::cholesky ? triangular_root(matrices) : symmetric_root(matrices),
      result);
  const Array noise = root.rank() == 2 ? matmul(z, matrix_transpose(root))
                                       : squeeze(matmul(root, expand_dims(z, -1)), {-1});
  return broadcast_as(caller, centres, whole) + noise;
}

}  // namespace pullback::random
