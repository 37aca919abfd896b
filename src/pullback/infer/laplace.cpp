#include "pullback/infer/laplace.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pullback/infer/cancellation.h"
#include "pullback/linalg/cholesky.h"
#include "pullback/linalg/solve.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"
#include "pullback/optim/argmin/minimum.h"
#include "pullback/optim/argmin/search.h"
#include "pullback/root/rounding.h"
#include "pullback/root/unknowns.h"
#include "pullback/sparse/solve.h"

namespace pullback::infer {
namespace {

using pullback::detail::descent::Extra;
using pullback::detail::descent::Minimum;
using pullback::detail::newton::Unknowns;

constexpr const char* advice =
    " If a variance is near zero or a covariance near singular, give it a lower bound, or write "
    "the effects as `sd * u` or `u @ factor.T` with a standard normal u.";

Minimum minimum(const Joint& f, const Arrays& params, const Arrays& effects, Extra extra) {
  return pullback::detail::descent::find_minimum(
      {"laplace", "effect", "effects", extra, /*raises=*/true, advice},
      [&](const Arrays& u) { return f(params, u); }, effects);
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

struct Inverted {
  Array logdet;
  Array variances;
};

Inverted inverted(const Array& dense) {
  const auto require = [](const Array& ok, const char* flaw) {
    pullback::detail::require(all(ok), ErrorKind::linalg,
                              text("laplace: `curvature`: the matrix ", flaw));
  };
  require(isfinite(dense), "has NaN or an infinity.");
  const auto [factor, ok] = linalg::cholesky_ex(dense);
  require(ok, "is not symmetric and positive definite.");
  const Array identity = eye(factor.shape(-1), factor.dtype());
  const Array inverse = linalg::solve_triangular(factor, identity, {.lower = true});
  return {2 * sum(log(diagonal(factor))), ravel(sum(square(inverse), Axes{-2}))};
}

Inverted inverted(const sparse::Matrix& matrix) {
  const sparse::Cholesky factors = sparse::detail::cholesky_for("laplace: `curvature`", matrix);
  return {factors.logdet(), factors.inverse_diagonal()};
}

// Raises if rounding spoils them, by the test that the search makes of the Hessian.
Inverted soundly_inverted(const CurvatureMatrix& matrix, const Size& size) {
  Inverted result = std::visit([](const auto& own) { return inverted(own); }, matrix);
  const Array* dense = std::get_if<Array>(&matrix);
  const Array own = dense != nullptr ? ravel(diagonal(*dense)) : std::get<1>(matrix).diagonal();
  const double epsilon = pullback::detail::newton::epsilon_of(result.logdet.dtype());
  const Array error = stop_gradient(epsilon / 2 * sum(own * result.variances));
  const Array tolerance =
      pullback::detail::descent::tolerance_of_integral(astype(size, error.dtype()), epsilon);
  pullback::detail::require(~(error > tolerance), ErrorKind::linalg,
                            text("laplace: `curvature` is nearly singular: rounding would change ",
                                 "the result by about {}.", advice),
                            {error});
  return result;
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
  const auto [for_value, for_volume] = pullback::detail::forked(params);
  Minimum found = minimum(f_, for_volume, effects_, curvature_ ? Extra::none : Extra::logdet);
  const Size size = count_of(found.x);
  if (curvature_) {
    found.logdet = soundly_inverted(checked(curvature_(for_volume, found.x), size), size).logdet;
  }
  const Array value = f_(for_value, found.x);
  const Array constant = astype(size, found.logdet.dtype()) * std::log(2 * std::numbers::pi);
  return pullback::detail::cancelling_sum(value,
                                          astype((found.logdet - constant) / 2, value.dtype()));
}

Arrays Marginal::modes(const Arrays& params) const {
  return minimum(f_, params, effects_, Extra::none).x;
}

Arrays Marginal::std(const Arrays& params) const {
  Arrays variances;
  if (curvature_) {
    const Unknowns u{modes(params)};
    const Size size = count_of(u.like);
    const Array each = soundly_inverted(checked(curvature_(params, u.like), size), size).variances;
    variances = u.split(reshape(each, {size}));
  } else {
    variances = minimum(f_, params, effects_, Extra::variances).variances;
  }
  std::ranges::transform(variances, variances.begin(), [](const Array& x) { return sqrt(x); });
  return variances;
}

}  // namespace pullback::infer
