// The distributions that are symmetric about `loc`, and the halves of two of them.
#include "pullback/ops/special/incomplete.h"
#include "pullback/stats/family.h"
#include "pullback/stats/series.h"

namespace pullback::stats {
namespace detail {
namespace {

using std::numbers::ln2, std::numbers::pi;

// Beyond this, 1 + |z| and 1 + z^2 are their last terms.
constexpr double far = 1e20;

// The point whose lower tail is that `side`.
Array mirrored(const Point& at, Side side) { return side == Side::lower ? at.z : -at.z; }

Array normal_density(const Point& at, double log_constant) {
  return -0.5 * square(at.z) - (log(at.scale) + log_constant);
}

constexpr Family normal_family{
    .name = "norm",
    .log_density = [](const Point& at) { return normal_density(at, log_root_two_pi); },
    .log_tail = [](const Point& at, Side side) { return log_ndtr(mirrored(at, side)); },
    .tail = [](const Point& at, Side side) { return ndtr(mirrored(at, side)); },
    .quantile = ndtri,
    .reaches_infinity = true,
    .suits_float32 = true};

Array half_normal_tail(const Point& at, Side side) {
  return by_smaller_tail(
      at.z < 0.7, side, [&] { return log(erf(root_half * at.z)); },
      [&] { return log_ndtr(-at.z) + ln2; });
}

constexpr Family half_normal_family{
    .name = "halfnorm",
    .support = half_line,
    .log_density = [](const Point& at) { return normal_density(at, log_root_two_pi - ln2); },
    .log_tail = half_normal_tail,
    .reaches_infinity = true,
    .suits_float32 = true};

// log(1 + u) for u = z^2 / df, with one logarithm for each element and no overflow.
Array log_spread(const Array& z, const Array& u, const Array& log_df) {
  const Array is_far = (u > far * far) & (square(z) > far * far);
  if (is_known(is_far, false)) {
    return log1p(u);
  }
  const Array logarithm = log1p(where(is_far, where(z < 0, -z, z), u));
  return where(is_far, 2 * logarithm - log_df, logarithm);
}

Array cauchy_density(const Point& at, double log_constant) {
  return -(log(at.scale) + log_constant) - log_spread(at.z, square(at.z), 0);
}

// The logarithm of the angle atan(1 / z), for z >= 0.
Array log_angle(const Array& z) {
  return choose(z > far, [&] { return -log(z); }, [&] { return log(atan2(1, z)); });
}

Array cauchy_tail(const Point& at, Side side) {
  return by_smaller_tail(
      at.z < 0, side, [&] { return log_angle(-at.z) - log_pi; },
      [&] { return log_angle(at.z) - log_pi; });
}

constexpr Family cauchy_family{
    .name = "cauchy",
    .log_density = [](const Point& at) { return cauchy_density(at, log_pi); },
    .log_tail = cauchy_tail,
    .reaches_infinity = true};

Array half_cauchy_tail(const Point& at, Side side) {
  return by_smaller_tail(
      at.z < 1, side, [&] { return log(2 / pi * atan(at.z)); },
      [&] { return log_angle(at.z) - (log_pi - ln2); });
}

constexpr Family half_cauchy_family{
    .name = "halfcauchy",
    .support = half_line,
    .log_density = [](const Point& at) { return cauchy_density(at, log_pi - ln2); },
    .log_tail = half_cauchy_tail,
    .reaches_infinity = true};

// Near the normal limit, both terms are series in w = 1 / df. Those hold at df = inf, and their
// derivatives in df do not cancel.
Array student_density(const Point& at) {
  const Array& df = at.shapes[0];
  const Array w = 1 / df;
  const Array log_df = log(df);
  const auto near_normal = [&] { return log_root_two_pi - student_rest(df); };
  const Array log_constant = choose(df >= large_shape, near_normal, [&] {
    return lgamma(0.5 * df) - lgamma(0.5 * df + 0.5) + 0.5 * (log_df + log_pi);
  });
  const Array u = w * at.z * at.z;
  const auto by_series = [&] { return (-0.5 - 0.5 * w) * square(at.z) * log1p_ratio(u); };
  const bool needs_series = df.is_traced() || !is_known(isinf(df), false);
  const Array kernel = choose(needs_series ? u < small_ratio : Array(false), by_series,
                              [&] { return (-0.5 - 0.5 * df) * log_spread(at.z, u, log_df); });
  return kernel - (log(at.scale) + log_constant);
}

Array student_tail(const Point& at, Side side) {
  return special::log_stdtr(at.shapes[0], mirrored(at, side));
}

constexpr Family student_family{
    .name = "t", .log_density = student_density, .log_tail = student_tail};

Array laplace_tail(const Point& at, Side side) {
  return by_smaller_tail(at.z < 0, side, [&] { return at.z - ln2; }, [&] { return -ln2 - at.z; });
}

constexpr Family laplace_family{
    .name = "laplace",
    .log_density = [](const Point& at) { return -(log(at.scale) + ln2) - abs(at.z); },
    .log_tail = laplace_tail,
    .reaches_infinity = true,
    .suits_float32 = true};

Array logistic_density(const Point& at) {
  const Array soft = softplus(at.z);
  return (at.z - soft) - soft - log(at.scale);
}

constexpr Family logistic_family{
    .name = "logistic",
    .log_density = logistic_density,
    .log_tail = [](const Point& at, Side side) { return log_sigmoid(mirrored(at, side)); },
    .tail = [](const Point& at, Side side) { return sigmoid(mirrored(at, side)); },
    .suits_float32 = true};

}  // namespace
}  // namespace detail

Normal norm(const Array& loc, const Array& scale) {
  return {detail::normal_family, {}, loc, scale};
}

Continuous halfnorm(const Array& loc, const Array& scale) {
  return {detail::half_normal_family, {}, loc, scale};
}

Continuous cauchy(const Array& loc, const Array& scale) {
  return {detail::cauchy_family, {}, loc, scale};
}

Continuous halfcauchy(const Array& loc, const Array& scale) {
  return {detail::half_cauchy_family, {}, loc, scale};
}

Continuous t(const Array& df, const Array& loc, const Array& scale) {
  return {detail::student_family, {df}, loc, scale};
}

Continuous laplace(const Array& loc, const Array& scale) {
  return {detail::laplace_family, {}, loc, scale};
}

Continuous logistic(const Array& loc, const Array& scale) {
  return {detail::logistic_family, {}, loc, scale};
}

}  // namespace pullback::stats
