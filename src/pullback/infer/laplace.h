// Laplace's approximation to an integral over random effects u. With u* the minimum of f in them,
// and H its Hessian there,
//
//     -log integral exp(-f(p, u)) du  =  f(p, u*) + log det(H / 2 pi) / 2,
//
// which is exact where f is quadratic in u.
#pragma once

#include <functional>
#include <utility>
#include <variant>

#include "pullback/sparse/matrix.h"

namespace pullback::infer {

// A negative log joint density.
using Joint = std::function<Array(const Arrays& params, const Arrays& effects)>;

// For the effects end to end: a matrix, or a stack of the square blocks on its diagonal.
using CurvatureMatrix = std::variant<Array, sparse::Matrix>;
using Curvature = std::function<CurvatureMatrix(const Arrays& params, const Arrays& effects)>;

struct LaplaceOptions {
  // It replaces the Hessian in the determinant and in the standard deviations.
  Curvature curvature = {};
};

// Each call searches from the same starting values, and is differentiable in `params` and in what
// the functions capture. It raises RootError if f has no minimum in the effects or if rounding
// spoils the result, and LinAlgError if a `curvature` is not soundly positive definite.
class Marginal {
 public:
  Marginal(Joint f, Arrays effects, LaplaceOptions options);

  // The negative logarithm of the approximation.
  Array operator()(const Arrays& params) const;
  // The effects at which f is least.
  [[nodiscard]] Arrays modes(const Arrays& params) const;
  // Their standard deviations, given the data and `params`.
  [[nodiscard]] Arrays std(const Arrays& params) const;

 private:
  Joint f_;
  Arrays effects_;
  Curvature curvature_;
};

// `effects` are the starting values.
inline Marginal laplace(Joint f, Arrays effects, LaplaceOptions options = {}) {
  return {std::move(f), std::move(effects), std::move(options)};
}

}  // namespace pullback::infer
