// Distances between the rows of matrices, as in `scipy.spatial.distance`.
//
// Each comes from the differences of the coordinates, so it is accurate for close points. Where two
// coincide its derivative is 0, as that of a norm is, and its square keeps its curvature.
#pragma once

#include <cstdint>
#include <functional>
#include <variant>

#include "pullback/graph/array.h"

namespace pullback::spatial::distance {

enum class NamedMetric : std::uint8_t {
  euclidean,
  sqeuclidean,
  cityblock,
  chebyshev,
  minkowski,
  cosine,
  correlation,
  seuclidean,
  mahalanobis,
  canberra,
  braycurtis,
  hamming,
};

// Or a function from two rows to a scalar, which is traced once.
using Metric = std::variant<NamedMetric, std::function<Array(const Array&, const Array&)>>;

// A metric raises TypeError for one that it does not take.
struct MetricOptions {
  Array p;  // The order of `minkowski`, by default 2.
  Array w;  // A weight for each coordinate, not negative. Not for the two that follow.
  // By default these are estimated from all the points.
  Array variances;           // Of `seuclidean`.
  Array inverse_covariance;  // Of `mahalanobis`.
};

// From each row of `a` to each row of `b`.
Array cdist(const Array& a, const Array& b, const Metric& metric = NamedMetric::euclidean,
            const MetricOptions& options = {});
// Between the rows i < j, in row-major order.
Array pdist(const Array& x, const Metric& metric = NamedMetric::euclidean,
            const MetricOptions& options = {});

// From the vector that `pdist` gives to a symmetric matrix, or back. With `checks` a matrix must be
// symmetric, with zeros on its diagonal.
Array squareform(const Array& x, bool checks = true);

}  // namespace pullback::spatial::distance
