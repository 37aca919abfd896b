// Bindings of pullback::stats. `pullback/stats` has the signatures and the documentation.
#include "pullback/stats/stats.h"

#include <nanobind/stl/string_view.h>

#include <map>

#include "pullback/python/define.h"

namespace pullback::python {
namespace {

using stats::Logits;

template <class Distribution>
Array apply_method(const Distribution& distribution, std::string_view method, const Array& x) {
  using Methods = std::map<std::string_view, Array (Distribution::*)(const Array&) const>;
  static const Methods methods = [] {
    Methods all{{"logcdf", &Distribution::logcdf},
                {"cdf", &Distribution::cdf},
                {"logsf", &Distribution::logsf},
                {"sf", &Distribution::sf}};
    if constexpr (std::is_same_v<Distribution, stats::Discrete>) {
      all.insert({{"logpmf", &Distribution::logpmf}, {"pmf", &Distribution::pmf}});
    } else {
      all.insert({{"logpdf", &Distribution::logpdf}, {"pdf", &Distribution::pdf}});
    }
    if constexpr (std::is_same_v<Distribution, stats::Normal>) {
      all.emplace("ppf", &Distribution::ppf);
    }
    return all;
  }();
  return (distribution.*methods.at(method))(x);
}

template <class Distribution, class... Parameters>
Array evaluate_with(Distribution (*make)(const Parameters&...), std::string_view method,
                    const Array& x, const Arrays& parameters) {
  const auto made = [&]<std::size_t... I>(std::index_sequence<I...>) {
    return make(Parameters{parameters.at(I)}...);
  };
  return apply_method(made(std::index_sequence_for<Parameters...>()), method, x);
}

template <auto Make>
Array evaluate(std::string_view method, const Array& x, const Arrays& parameters) {
  return evaluate_with(Make, method, x, parameters);
}

// Picks one of the overloads.
template <class... Parameters>
using Counts = stats::Discrete (*)(const Parameters&..., const Array&);

Array univariate(std::string_view family, std::string_view method, const ArrayLike& x,
                 const ArrayList& parameters) {
  static const std::map<std::string_view, decltype(&evaluate<stats::norm>)> families{
      {"beta", evaluate<stats::beta>},
      {"cauchy", evaluate<stats::cauchy>},
      {"chi2", evaluate<stats::chi2>},
      {"expon", evaluate<stats::expon>},
      {"gamma", evaluate<stats::gamma>},
      {"halfcauchy", evaluate<stats::halfcauchy>},
      {"halfnorm", evaluate<stats::halfnorm>},
      {"invgamma", evaluate<stats::invgamma>},
      {"laplace", evaluate<stats::laplace>},
      {"logistic", evaluate<stats::logistic>},
      {"lognorm", evaluate<stats::lognorm>},
      {"norm", evaluate<stats::norm>},
      {"t", evaluate<stats::t>},
      {"truncnorm", evaluate<stats::truncnorm>},
      {"uniform", evaluate<stats::uniform>},
      {"weibull_min", evaluate<stats::weibull_min>},
      {"poisson", evaluate<Counts<Array>{stats::poisson}>},
      {"poisson of log_mu", evaluate<Counts<stats::LogMean>{stats::poisson}>},
      {"bernoulli", evaluate<Counts<Array>{stats::bernoulli}>},
      {"binom", evaluate<Counts<Array, Array>{stats::binom}>},
      {"nbinom", evaluate<Counts<Array, Array>{stats::nbinom}>},
      {"bernoulli of logits", evaluate<Counts<Logits>{stats::bernoulli}>},
      {"binom of logits", evaluate<Counts<Array, Logits>{stats::binom}>},
      {"nbinom of logits", evaluate<Counts<Array, Logits>{stats::nbinom}>}};
  return families.at(family)(method, x, parameters);
}

const Bindings bindings([](nb::module_& module) {
  module.def("stats_univariate", univariate);
  define(module, "stats_dirichlet", stats::dirichlet::logpdf);
  define(module, "stats_multinomial", stats::multinomial::logpmf);
  define(module, "stats_multivariate_normal", stats::multivariate_normal::logpdf);
  define(module, "stats_lkj_cholesky", stats::lkj_cholesky::logpdf);
});

}  // namespace
}  // namespace pullback::python
