// The distributions of vectors and matrices.
#include "pullback/linalg/cholesky.h"
#include "pullback/ops/elementwise/chain.h"
#include "pullback/ops/elementwise/precision.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"
#include "pullback/stats/family.h"
#include "pullback/stats/saddle_point.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::stats {
namespace {

using detail::choose, detail::if_positive, detail::infinity, detail::log_gamma_density;
using pullback::detail::in_double;

Array sum_last(const Array& x) { return sum(x, Axes{-1}); }
Array any_last(const Array& x) { return any(x, Axes{-1}); }

// Whether what should be 1 is further from it than the rounding of `given` explains.
Array misses_one(const Array& total, const Array& given) {
  return square(total - 1) > (given.dtype() == DType::float32 ? 1e-10 : 1e-16);
}

// SciPy drops these from a result.
Array without_unit_axes(const Array& x) {
  Axes units;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (x.shape(axis) == Size(1)) {
      units.push_back(axis);
    }
  }
  return units.empty() ? x : squeeze(x, units);
}

// log(Gamma(n) prod(p^(a - 1) / Gamma(a))) on the simplex. Independent gamma variables at s p have
// this density given their sum, and with s near the sum of the a each is near its peak, where
// nothing cancels. The last term is zero, and gives p the slopes of the plain formula.
Array log_shares(const Array& a, const Array& p, const Array& n, const Array& s) {
  const Array total = sum_last(p);
  return sum_last(log_gamma_density(a, expand_dims(s, -1) * p)) - log_gamma_density(n, s) +
         s * (total - stop_gradient(total));
}

}  // namespace

Array dirichlet::logpdf(const Array& x, const Array& alpha) {
  const DType dtype = detail::result_dtype("dirichlet", {x, alpha});
  const auto complaint = [&] {
    return text("stats.dirichlet: `alpha` must be a vector, and the first axis of `x` as long or ",
                "shorter by one, but the shapes are ", alpha.shape(), " and ", x.shape());
  };
  if (alpha.rank() != 1 || x.rank() == 0) {
    throw ShapeError(complaint(), ".");
  }
  const Size& size = alpha.shape(0);
  Array p = moveaxis(in_double(x), 0, -1);
  if (size.is_fixed() && p.shape(-1) == size - 1) {
    p = concat({p, 1 - sum(p, Axes{-1}, true)}, -1);
  }
  p = conform(p, -1, size, complaint);
  const Array a = if_positive(in_double(alpha));
  const Array n = sum(a);
  const Array total = sum_last(p);
  const Array density = choose(
      n >= detail::large_shape, [&] { return log_shares(a, p, n, n) + (Array(size) - 1) * log(n); },
      [&] { return sum_last(xlogy(a - 1, p)) + (lgamma(n) - sum(lgamma(a))); });
  const Array is_number = ~isnan(n) & ~any_last(isnan(p));
  const Array outside = (any_last(p < 0) | misses_one(total, x)) & is_number;
  const Array result = where(outside, -infinity, detail::only_where(is_number, density));
  return without_unit_axes(astype(result, dtype));
}

Array multinomial::logpmf(const Array& x, const Array& n, const Array& p) {
  const DType dtype = detail::result_dtype("multinomial", {x, n, p});
  const auto complaint = [&] {
    return text("stats.multinomial: the last axes of `x` and `p` must agree, but the shapes are ",
                x.shape(), " and ", p.shape());
  };
  if (x.rank() == 0 || p.rank() == 0) {
    throw ShapeError(complaint(), ".");
  }
  const Array counts = conform(in_double(x), -1, p.shape(-1), complaint);
  const Array k = stop_gradient(counts);
  const Array trials = stop_gradient(in_double(n));
  const Array shares = in_double(p);
  const Array valid = all(shares >= 0, Axes{-1}) & ~misses_one(sum_last(shares), p) &
                      (trials >= 0) & (trials - floor(trials) == 0) & ~any_last(isnan(k));
  const Array outside = any_last((k < 0) | (k > floor(k))) | (sum_last(k) != trials);
  const Array chances = detail::only_where(expand_dims(valid, -1), shares);
  Array mass = where(outside & valid, -infinity, log_shares(k + 1, chances, trials + 1, trials));
  for (const Array& count : {sum_last(counts), in_double(n)}) {
    mass = count.is_traced() ? pullback::detail::jumping_slope(mass, true, count) : mass;
  }
  return astype(mass, dtype);
}

Array multivariate_normal::logpdf(const Array& x, const Array& mean, const Array& cov) {
  const Array given_mean = mean.defined() ? mean : Array(0);
  const DType dtype = detail::result_dtype("multivariate_normal", {x, given_mean, cov});
  const Size size = given_mean.rank() > 0 ? mean.shape(-1) : cov.rank() > 0 ? cov.shape(-1) : 1;
  const auto complaint = [&] {
    return text("stats.multivariate_normal: the last axes of `x`, `mean` and `cov` must agree, ",
                "but the shapes are ", x.shape(), ", ", given_mean.shape(), " and ", cov.shape());
  };
  // In one dimension, a vector is many points.
  Array points = astype(x, dtype);
  points = x.rank() == 0                      ? broadcast_to(points, {size})
           : x.rank() == 1 && size == Size(1) ? expand_dims(points, -1)
                                              : conform(points, -1, size, complaint);
  const Array centre = astype(given_mean, dtype);
  const Array spread = astype(cov.rank() > 0 ? conform(cov, -1, size, complaint) : cov, dtype);
  if (cov.rank() >= 2) {
    // A matrix that cannot be factored must not have a slope of zero.
    const Array density = linalg::mvn_logpdf(points, centre, spread, /*raises=*/false);
    const Array slope = where(isnan(density), detail::not_a_number, zeros({}, dtype));
    return without_unit_axes(density + chain(sum(spread, Axes{-2, -1}), slope));
  }
  const Array variances = if_positive(spread);
  const Array terms = norm(centre, sqrt(variances)).logpdf(points);
  return without_unit_axes(detail::only_where(~any(isnan(variances)), sum_last(terms)));
}

// Row i has i free elements, which lie in the unit ball with a density in proportion to
// L_ii^(2 b - 2), where b = concentration + (size - 1 - i) / 2. The integral of that over the ball
// is pi^(i / 2) Gamma(b) / Gamma(b + i / 2).
Array lkj_cholesky::logpdf(const Array& factor, const Array& concentration) {
  const DType dtype = detail::result_dtype("lkj_cholesky", {factor, concentration});
  const auto complaint = [&] {
    return text("stats.lkj_cholesky: `L` must be square, but has shape ", factor.shape());
  };
  if (factor.rank() < 2) {
    throw ShapeError(complaint(), ".");
  }
  const Size& size = factor.shape(-2);
  const Array l = conform(in_double(factor), -1, size, complaint);
  const Array eta = if_positive(in_double(concentration));
  const Size rows = max_size(size - 1, 0);
  const Array half_row = 0.5 * (arange(rows) + 1);
  const Array b = expand_dims(eta, -1) + (0.5 * Array(rows) - half_row);
  const Array log_ball =
      half_row * detail::log_pi - lgamma(half_row) + detail::log_beta(b, half_row);
  const Array roots = diagonal(l);
  const Array density =
      sum_last(xlogy(2 * b - 2, slice(roots, -1, size - rows, rows))) - sum_last(log_ball);

  const Array lengths = sum_last(square(l));
  const Array is_number = ~isnan(eta) & ~any_last(isnan(lengths));
  const Array outside =
      any_last((roots < 0) | misses_one(lengths, factor) | any_last(triu(l, 1) != 0));
  return astype(where(outside & is_number, -infinity, detail::only_where(is_number, density)),
                dtype);
}

Array dirichlet::pdf(const Array& x, const Array& alpha) { return exp(logpdf(x, alpha)); }

Array multinomial::pmf(const Array& x, const Array& n, const Array& p) {
  return exp(logpmf(x, n, p));
}

Array multivariate_normal::pdf(const Array& x, const Array& mean, const Array& cov) {
  return exp(logpdf(x, mean, cov));
}

Array lkj_cholesky::pdf(const Array& factor, const Array& concentration) {
  return exp(logpdf(factor, concentration));
}

}  // namespace pullback::stats
