#include "pullback/infer/laplace.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pullback/linalg/cholesky.h"
#include "pullback/linalg/solve.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"
#include "pullback/optim/argmin/minimum.h"
#include "pullback/root/unknowns.h"
#include "pullback/sparse/solve.h"

namespace pullback::infer {
namespace {

using pullback::detail::descent::Extra;
using pullback::detail::descent::Minimum;
using pullback::detail::newton::Unknowns;

Minimum minimum(const Joint& f, const Arrays& params, const Arrays& effects, Extra extra) {
  return pullback::detail::descent::find_minimum(
      {"laplace", "effect", "effects", extra}, [&](const Arrays& u) { return f(params, u); },
      effects);
}

Size count_of(const Arrays& effects) { return Unknowns{effects}.flat().shape(0); }

CurvatureMatrix checked(CurvatureMatrix matrix, const Size& size) {
  const Array* dense = std::get_if<Array>(&matrix);
  const Shape shape = dense != nullptr ? dense->shape() : shape_of(std::get<1>(matrix).shape());
  const auto complaint = [&] {
    return text("laplace: `curvature` must return a square matrix for the ", size,
                " effects, or a ", "stack of the blocks on its diagonal, but gives shape ", shape);
  };
  if (shape.size() < 2) {
    throw ShapeError(complaint(), ".");
  }
  conform(zeros({shape.back()}), {shape.end()[-2]}, complaint);
  conform(zeros({element_count(Shape(shape.begin(), shape.end() - 1))}), {size}, complaint);
  if (dense != nullptr && dense->is_complex()) {
    throw TypeError("laplace: `curvature` must return a real matrix, but gives ", dense->dtype(),
                    ".");
  }
  return matrix;
}

Array logdet(const CurvatureMatrix& matrix) {
  const Array* dense = std::get_if<Array>(&matrix);
  return dense != nullptr ? 2 * sum(log(diagonal(linalg::cholesky(*dense))))
                          : sparse::cholesky(std::get<1>(matrix)).logdet();
}

Array inverse_diagonal(const CurvatureMatrix& matrix) {
  const Array* dense = std::get_if<Array>(&matrix);
  if (dense == nullptr) {
    return sparse::cholesky(std::get<1>(matrix)).inverse_diagonal();
  }
  const Array factor = linalg::cholesky(*dense);
  const Array identity = eye(factor.shape(-1), factor.dtype());
  return ravel(sum(square(linalg::solve_triangular(factor, identity, {.lower = true})), Axes{-2}));
}

}  // namespace

Marginal::Marginal(Joint f, Arrays effects, LaplaceOptions options)
    : f_(std::move(f)), effects_(std::move(effects)), curvature_(std::move(options.curvature)) {
  if (effects_.empty()) {
    throw ValueError("laplace: `effects` has no arrays.");
  }
  if (std::ranges::any_of(effects_, &Array::is_complex)) {
    throw TypeError(
        "laplace: `effects` must be real. Make the parts of a complex one two effects.");
  }
}

Array Marginal::operator()(const Arrays& params) const {
  if (!curvature_) {
    return minimum(f_, params, effects_, Extra::integral).integral;
  }
  const Arrays u = modes(params);
  const Size size = count_of(u);
  const Array both = 2 * f_(params, u) + logdet(checked(curvature_(params, u), size));
  return (both - astype(size, both.dtype()) * std::log(2 * std::numbers::pi)) / 2;
}

Arrays Marginal::modes(const Arrays& params) const {
  return minimum(f_, params, effects_, Extra::none).x;
}

Arrays Marginal::std(const Arrays& params) const {
  Arrays variances;
  if (curvature_) {
    const Unknowns u{modes(params)};
    const Array all = inverse_diagonal(checked(curvature_(params, u.like), count_of(u.like)));
    variances = u.split(reshape(all, {count_of(u.like)}));
  } else {
    variances = minimum(f_, params, effects_, Extra::variances).variances;
  }
  std::ranges::transform(variances, variances.begin(), [](const Array& x) { return sqrt(x); });
  return variances;
}

}  // namespace pullback::infer
