// The linear map from coordinates in which the posterior is about round to those of the chain:
// x = D (I + U (S - I) U^T) z, with D and S diagonal and U of a few orthonormal columns.
#pragma once

#include <vector>

#include "pullback/infer/sampling/density.h"

namespace pullback::infer::detail {

class Metric {
 public:
  struct Stretch {
    Vector direction;
    double factor;
  };

  explicit Metric(Vector scales, std::vector<Stretch> stretches = {})
      : scales_(std::move(scales)), stretches_(std::move(stretches)) {}

  [[nodiscard]] const Vector& scales() const { return scales_; }

  // Adds the image of `time` times `momentum` to `x`. `scratch` is overwritten.
  void drift(Vector& x, const Vector& momentum, double time, Vector& scratch) const;
  // The gradient in z, from that in x.
  void pull(const Vector& gradient, Vector& force) const;

  // The metric that suits some draws of a chain. It keeps the scales that they do not show.
  [[nodiscard]] Metric fitted(const std::vector<Point>& draws, bool decorrelates) const;

 private:
  void stretch(Vector& z) const;

  Vector scales_;
  std::vector<Stretch> stretches_;
};

}  // namespace pullback::infer::detail
