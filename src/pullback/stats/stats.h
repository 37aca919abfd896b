// Probability distributions, with the names and parameters of `scipy.stats`:
//
//   sum(stats::norm(mean, sd).logpdf(y))
//
// Outside the support a log density is -inf, and its derivatives are 0. An invalid parameter gives
// NaN, in the derivatives too. Arguments broadcast and promote as in arithmetic, integers and bools
// become float64, and complex numbers raise TypeError.
#pragma once

#include <utility>

#include "pullback/graph/array.h"

namespace pullback::stats {

namespace detail {
struct Family;
}

// The distribution of loc + scale z, where z has the family's standard one.
class Distribution {
 public:
  Distribution(const detail::Family& family, Arrays shapes, Array loc, Array scale)
      : family_(&family),
        shapes_(std::move(shapes)),
        loc_(std::move(loc)),
        scale_(std::move(scale)) {}

  // The probability of `x` or less, and that of more. The logarithms are accurate in both tails.
  [[nodiscard]] Array logcdf(const Array& x) const;
  [[nodiscard]] Array logsf(const Array& x) const;
  [[nodiscard]] Array cdf(const Array& x) const;
  [[nodiscard]] Array sf(const Array& x) const;

 protected:
  enum class Method : std::uint8_t { log_density, density, logcdf, cdf, logsf, sf, ppf };
  [[nodiscard]] Array evaluate(Method method, const Array& x) const;

 private:
  const detail::Family* family_;
  Arrays shapes_;
  Array loc_;
  Array scale_;
};

class Continuous : public Distribution {
 public:
  using Distribution::Distribution;
  [[nodiscard]] Array logpdf(const Array& x) const { return evaluate(Method::log_density, x); }
  [[nodiscard]] Array pdf(const Array& x) const { return evaluate(Method::density, x); }
};

class Normal : public Continuous {
 public:
  using Continuous::Continuous;
  // The inverse of `cdf`.
  [[nodiscard]] Array ppf(const Array& q) const { return evaluate(Method::ppf, q); }
};

// A probability jumps with a count, so its derivative in one is NaN.
class Discrete : public Distribution {
 public:
  using Distribution::Distribution;
  [[nodiscard]] Array logpmf(const Array& k) const { return evaluate(Method::log_density, k); }
  [[nodiscard]] Array pmf(const Array& k) const { return evaluate(Method::density, k); }
};

Normal norm(const Array& loc = 0, const Array& scale = 1);
Continuous halfnorm(const Array& loc = 0, const Array& scale = 1);
// The limits `a` and `b` are in units of `scale` from `loc`, and may be infinite.
Continuous truncnorm(const Array& a, const Array& b, const Array& loc = 0, const Array& scale = 1);
// log(x) has the mean log(scale) and the deviation `s`.
Continuous lognorm(const Array& s, const Array& loc = 0, const Array& scale = 1);
Continuous t(const Array& df, const Array& loc = 0, const Array& scale = 1);
Continuous cauchy(const Array& loc = 0, const Array& scale = 1);
Continuous halfcauchy(const Array& loc = 0, const Array& scale = 1);
Continuous laplace(const Array& loc = 0, const Array& scale = 1);
Continuous logistic(const Array& loc = 0, const Array& scale = 1);
Continuous expon(const Array& loc = 0, const Array& scale = 1);
Continuous weibull_min(const Array& c, const Array& loc = 0, const Array& scale = 1);
Continuous gamma(const Array& a, const Array& loc = 0, const Array& scale = 1);
Continuous invgamma(const Array& a, const Array& loc = 0, const Array& scale = 1);
Continuous chi2(const Array& df, const Array& loc = 0, const Array& scale = 1);
Continuous beta(const Array& a, const Array& b, const Array& loc = 0, const Array& scale = 1);
// From loc to loc + scale.
Continuous uniform(const Array& loc = 0, const Array& scale = 1);

// A probability p given as log(p / (1 - p)), which keeps its digits next to 0 and to 1.
struct Logits {
  Array value;
};

// A mean given as its logarithm, which saves taking that again.
struct LogMean {
  Array value;
};

Discrete poisson(const Array& mu, const Array& loc = 0);
Discrete poisson(const LogMean& mu, const Array& loc = 0);
Discrete bernoulli(const Array& p, const Array& loc = 0);
Discrete bernoulli(const Logits& p, const Array& loc = 0);
Discrete binom(const Array& n, const Array& p, const Array& loc = 0);
Discrete binom(const Array& n, const Logits& p, const Array& loc = 0);
// The number of failures before success number `n`, which need not be whole.
Discrete nbinom(const Array& n, const Array& p, const Array& loc = 0);
Discrete nbinom(const Array& n, const Logits& p, const Array& loc = 0);

// As in SciPy, the components of `x` lie along its first axis, and the last may be left out.
namespace dirichlet {
Array logpdf(const Array& x, const Array& alpha);
Array pdf(const Array& x, const Array& alpha);
}  // namespace dirichlet

// The categories lie along the last axis of `x` and of `p`.
namespace multinomial {
Array logpmf(const Array& x, const Array& n, const Array& p);
Array pmf(const Array& x, const Array& n, const Array& p);
}  // namespace multinomial

// An undefined `mean` is zero. A scalar or a vector `cov` is a diagonal. As in SciPy, axes of size
// 1 are dropped from the result.
namespace multivariate_normal {
Array logpdf(const Array& x, const Array& mean = {}, const Array& cov = 1);
Array pdf(const Array& x, const Array& mean = {}, const Array& cov = 1);
}  // namespace multivariate_normal

// Of the lower Cholesky factor of a correlation matrix, with respect to its elements below the
// diagonal. The matrix itself has a density in proportion to det^(concentration - 1).
namespace lkj_cholesky {
Array logpdf(const Array& factor, const Array& concentration = 1);
Array pdf(const Array& factor, const Array& concentration = 1);
}  // namespace lkj_cholesky

}  // namespace pullback::stats
