// The distributions of counts.
#include "pullback/ops/special/incomplete.h"
#include "pullback/stats/family.h"
#include "pullback/stats/saddle_point.h"

namespace pullback::stats {
namespace detail {
namespace {

// Below this a mean or a probability nears underflow, and a tail is the first term of its series.
constexpr double tiny_logarithm = -300;

Array poisson_tail(const Point& at, Side side) {
  const Array& mu = at.shapes[0];
  return side == Side::lower ? special::log_gammaincc(at.x + 1, mu)
                             : special::log_gammainc(at.x + 1, mu);
}

constexpr Family poisson_family{
    .name = "poisson",
    .support = half_line,
    .checked = [](const Arrays& shapes) { return Arrays{only_where(shapes[0] >= 0, shapes[0])}; },
    .log_density = [](const Point& at) { return log_gamma_density(at.x + 1, at.shapes[0]); },
    .log_tail = poisson_tail,
    .is_discrete = true};

Array poisson_mass_of_log(const Point& at) {
  const Array& log_mu = at.shapes[0];
  const Array mu = exp(log_mu);
  const Array is_large = at.x >= large_shape;
  const auto plain = [&] {
    const Array kernel = where(log_mu == infinity, -infinity, chain(at.x, log_mu) - mu);
    return kernel - lgamma(at.x + 1);
  };
  return choose(
      is_known(is_large, false) ? is_large : is_large & (log_mu > tiny_logarithm),
      [&] { return log_gamma_density(at.x + 1, mu); }, plain);
}

Array poisson_tail_of_log(const Point& at, Side side) {
  const Array& log_mu = at.shapes[0];
  Point plain = at;
  plain.shapes = {exp(log_mu)};
  return choose(
      side == Side::upper ? log_mu < tiny_logarithm : Array(false),
      [&] { return (at.x + 1) * log_mu - lgamma(at.x + 2); },
      [&] { return poisson_tail(plain, side); });
}

constexpr Family poisson_family_of_log{.name = "poisson",
                                       .support = half_line,
                                       .checked = [](const Arrays& shapes) { return shapes; },
                                       .log_density = poisson_mass_of_log,
                                       .log_tail = poisson_tail_of_log,
                                       .is_discrete = true};

// Each of the other families has two forms, which take a probability and a logit.
template <bool IsLogit>
Array checked_chance(const Array& p) {
  return IsLogit ? p : only_where((p >= 0) & (p <= 1), p);
}

// The logarithm of a tail of the beta distribution, at p.
Array beta_tail(const Array& a, const Array& b, const Chance& p, Side side) {
  const bool is_lower = side == Side::lower;
  const Array& own = is_lower ? a : b;
  const Array& other = is_lower ? b : a;
  if (!p.is_logit) {
    const Array q = 1 - p.value;
    return special::log_betainc(own, other, is_lower ? p.value : q, is_lower ? q : p.value);
  }
  const Array u = is_lower ? p.value : -p.value;
  return choose(
      u < tiny_logarithm, [&] { return own * u - log(own) - log_beta(own, other); },
      [&] { return special::log_betainc(own, other, sigmoid(u), sigmoid(-u)); });
}

template <bool IsLogit>
Array bernoulli_mass(const Point& at) {
  const Array& p = at.shapes[0];
  return IsLogit ? -softplus((1 - 2 * at.x) * p) : xlogy(at.x, p) + xlog1py(1 - at.x, -p);
}

// Only k = 0 lies between the ends, and there each tail is one outcome.
template <bool IsLogit>
Array bernoulli_tail(const Point& at, Side side) {
  Point outcome = at;
  outcome.x = side == Side::lower ? at.x : at.x + 1;
  return bernoulli_mass<IsLogit>(outcome);
}

template <bool IsLogit>
constexpr Family bernoulli_family{
    .name = "bernoulli",
    .support = unit_interval,
    .checked = [](const Arrays& shapes) { return Arrays{checked_chance<IsLogit>(shapes[0])}; },
    .log_density = bernoulli_mass<IsLogit>,
    .log_tail = bernoulli_tail<IsLogit>,
    .is_discrete = true,
    .suits_float32 = true};

template <bool IsLogit>
Arrays checked_trials(const Arrays& shapes) {
  const Array& n = shapes[0];
  return {only_where((n >= 0) & (n - floor(n) == 0), n), checked_chance<IsLogit>(shapes[1])};
}

template <bool IsLogit>
Array binomial_mass(const Point& at) {
  return log_binomial(at.x, at.shapes[0] - at.x, {at.shapes[1], IsLogit});
}

template <bool IsLogit>
Array binomial_tail(const Point& at, Side side) {
  return beta_tail(at.x + 1, at.shapes[0] - at.x, {at.shapes[1], IsLogit}, opposite(side));
}

template <bool IsLogit>
constexpr Family binomial_family{
    .name = "binom",
    .support = [](const Arrays& shapes) { return Support{0, shapes[0]}; },
    .checked = checked_trials<IsLogit>,
    .log_density = binomial_mass<IsLogit>,
    .log_tail = binomial_tail<IsLogit>,
    .is_discrete = true,
    .has_trials = true};

template <bool IsLogit>
Arrays checked_successes(const Arrays& shapes) {
  const Array& p = shapes[1];
  return {if_positive(shapes[0]), only_where(IsLogit ? p > -infinity : (p > 0) & (p <= 1), p)};
}

template <bool IsLogit>
Array negative_binomial_mass(const Point& at) {
  return log_negative_binomial(at.shapes[0], at.x, {at.shapes[1], IsLogit});
}

template <bool IsLogit>
Array negative_binomial_tail(const Point& at, Side side) {
  return beta_tail(at.shapes[0], at.x + 1, {at.shapes[1], IsLogit}, side);
}

template <bool IsLogit>
constexpr Family negative_binomial_family{.name = "nbinom",
                                          .support = half_line,
                                          .checked = checked_successes<IsLogit>,
                                          .log_density = negative_binomial_mass<IsLogit>,
                                          .log_tail = negative_binomial_tail<IsLogit>,
                                          .is_discrete = true};

}  // namespace
}  // namespace detail

Discrete poisson(const Array& mu, const Array& loc) {
  return {detail::poisson_family, {mu}, loc, 1};
}

Discrete poisson(const LogMean& mu, const Array& loc) {
  return {detail::poisson_family_of_log, {mu.value}, loc, 1};
}

Discrete bernoulli(const Array& p, const Array& loc) {
  return {detail::bernoulli_family<false>, {p}, loc, 1};
}

Discrete bernoulli(const Logits& p, const Array& loc) {
  return {detail::bernoulli_family<true>, {p.value}, loc, 1};
}

Discrete binom(const Array& n, const Array& p, const Array& loc) {
  return {detail::binomial_family<false>, {n, p}, loc, 1};
}

Discrete binom(const Array& n, const Logits& p, const Array& loc) {
  return {detail::binomial_family<true>, {n, p.value}, loc, 1};
}

Discrete nbinom(const Array& n, const Array& p, const Array& loc) {
  return {detail::negative_binomial_family<false>, {n, p}, loc, 1};
}

Discrete nbinom(const Array& n, const Logits& p, const Array& loc) {
  return {detail::negative_binomial_family<true>, {n, p.value}, loc, 1};
}

}  // namespace pullback::stats
