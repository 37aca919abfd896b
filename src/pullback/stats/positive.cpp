// The distributions on a half-line from `loc`, and those on an interval from there.
#include "pullback/ops/special/incomplete.h"
#include "pullback/stats/family.h"
#include "pullback/stats/saddle_point.h"

namespace pullback::stats {
namespace detail {
namespace {

using std::numbers::ln2;

Array log_normal_density(const Point& at) {
  const Array& s = at.shapes[0];
  return -0.5 * square(log(at.z) / s) - log(at.x) - (log(s) + log_root_two_pi);
}

Array log_normal_tail(const Point& at, Side side) {
  const Array score = log(at.z) / at.shapes[0];
  return log_ndtr(side == Side::lower ? score : -score);
}

constexpr Family log_normal_family{.name = "lognorm",
                                   .support = half_line,
                                   .log_density = log_normal_density,
                                   .log_tail = log_normal_tail,
                                   .is_open = true,
                                   .reaches_infinity = true};

// A tail of the distribution with this cumulative hazard, which may underflow.
Array hazard_tail(const Array& hazard, FunctionRef<Array()> log_hazard, Side side) {
  if (side == Side::upper) {
    return -hazard;
  }
  return by_smaller_tail(
      hazard < ln2, side, [&] { return log_hazard() + log(special::exprel(-hazard)); },
      [&] { return -hazard; });
}

Array exponential_tail(const Point& at, Side side) {
  return hazard_tail(at.z, [&] { return log(at.z); }, side);
}

constexpr Family exponential_family{
    .name = "expon",
    .support = half_line,
    .log_density = [](const Point& at) { return -log(at.scale) - at.z; },
    .log_tail = exponential_tail,
    .reaches_infinity = true,
    .suits_float32 = true};

Array weibull_density(const Point& at) {
  const Array& c = at.shapes[0];
  return xlogy(c - 1, at.z) - pow(at.z, c) + (log(c) - log(at.scale));
}

Array weibull_tail(const Point& at, Side side) {
  const Array& c = at.shapes[0];
  // A power of 1 would hide an invalid c.
  return hazard_tail(pow(only_where(~isnan(c), at.z), c), [&] { return c * log(at.z); }, side);
}

constexpr Family weibull_family{.name = "weibull_min",
                                .support = half_line,
                                .log_density = weibull_density,
                                .log_tail = weibull_tail};

Array gamma_tail(const Array& a, const Array& z, Side side) {
  return side == Side::lower ? special::log_gammainc(a, z) : special::log_gammaincc(a, z);
}

constexpr Family gamma_family{
    .name = "gamma",
    .support = half_line,
    .log_density =
        [](const Point& at) { return log_gamma_density(at.shapes[0], at.z) - log(at.scale); },
    .log_tail = [](const Point& at, Side side) { return gamma_tail(at.shapes[0], at.z, side); },
    .reaches_infinity = true};

Array chi_square_density(const Point& at) {
  return log_gamma_density(0.5 * at.shapes[0], 0.5 * at.z) - (log(at.scale) + ln2);
}

Array chi_square_tail(const Point& at, Side side) {
  return gamma_tail(0.5 * at.shapes[0], 0.5 * at.z, side);
}

constexpr Family chi_square_family{.name = "chi2",
                                   .support = half_line,
                                   .log_density = chi_square_density,
                                   .log_tail = chi_square_tail,
                                   .reaches_infinity = true};

// 1 / z has the gamma distribution.
Array inverse_gamma_density(const Point& at) {
  return log_gamma_density(at.shapes[0], at.scale / at.x) + (log(at.scale) - 2 * log(at.x));
}

Array inverse_gamma_tail(const Point& at, Side side) {
  return gamma_tail(at.shapes[0], at.scale / at.x, opposite(side));
}

constexpr Family inverse_gamma_family{.name = "invgamma",
                                      .support = half_line,
                                      .log_density = inverse_gamma_density,
                                      .log_tail = inverse_gamma_tail,
                                      .is_open = true};

Array beta_density(const Point& at) {
  return log_beta_density(at.shapes[0], at.shapes[1], at.z) - log(at.scale);
}

Array beta_tail(const Point& at, Side side) {
  const Array& a = at.shapes[0];
  const Array& b = at.shapes[1];
  return side == Side::lower ? special::log_betainc(a, b, at.z, 1 - at.z)
                             : special::log_betainc(b, a, 1 - at.z, at.z);
}

constexpr Family beta_family{
    .name = "beta", .support = unit_interval, .log_density = beta_density, .log_tail = beta_tail};

constexpr Family uniform_family{
    .name = "uniform",
    .support = unit_interval,
    .log_density = [](const Point& at) { return zero_unless_nan(at.z) - log(at.scale); },
    .log_tail = [](const Point& at,
                   Side side) { return side == Side::lower ? log(at.z) : log1p(-at.z); },
    .tail = [](const Point& at, Side side) { return side == Side::lower ? at.z : 1 - at.z; },
    .suits_float32 = true};

}  // namespace
}  // namespace detail

Continuous lognorm(const Array& s, const Array& loc, const Array& scale) {
  return {detail::log_normal_family, {s}, loc, scale};
}

Continuous expon(const Array& loc, const Array& scale) {
  return {detail::exponential_family, {}, loc, scale};
}

Continuous weibull_min(const Array& c, const Array& loc, const Array& scale) {
  return {detail::weibull_family, {c}, loc, scale};
}

Continuous gamma(const Array& a, const Array& loc, const Array& scale) {
  return {detail::gamma_family, {a}, loc, scale};
}

Continuous chi2(const Array& df, const Array& loc, const Array& scale) {
  return {detail::chi_square_family, {df}, loc, scale};
}

Continuous invgamma(const Array& a, const Array& loc, const Array& scale) {
  return {detail::inverse_gamma_family, {a}, loc, scale};
}

Continuous beta(const Array& a, const Array& b, const Array& loc, const Array& scale) {
  return {detail::beta_family, {a, b}, loc, scale};
}

Continuous uniform(const Array& loc, const Array& scale) {
  return {detail::uniform_family, {}, loc, scale};
}

}  // namespace pullback::stats
