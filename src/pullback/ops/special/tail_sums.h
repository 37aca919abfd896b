// What the incomplete gamma and beta functions are computed from, on series.
#pragma once

#include "pullback/ops/elementwise/gamma_values.h"
#include "pullback/ops/special/jet_loops.h"

namespace pullback::elementwise::wide {

// No sum here needs more than about 150 terms. A derivative that is exactly 0 may ask for more.
inline constexpr int most_steps = 400;

// Stirling's series for lgamma, in powers of 1 / z^2. It serves from z = 10 on, so z >= 1 is moved.
inline constexpr std::array stirling_series{1.0 / 12,    -1.0 / 360,      1.0 / 1260,
                                            -1.0 / 1680, 1.0 / 1188,      -691.0 / 360360,
                                            1.0 / 156,   -3617.0 / 122400};
inline constexpr int stirling_shift = 9;

// lgamma(z) - (z - 1) log(z) + z for z >= 1, which is about log(2 pi z) / 2.
template <class J>
J log_gamma_rest(const J& z) {
  using T = J::Number;
  const T size = z.value();
  const T log_size = log(size);
  const auto near = [&] { return values::lgamma_right(size) - (size - 1) * log_size + size; };
  const auto far = [&] {
    return 0.5 * (log_size + std::log(2 * pi)) + values::stirling_rest(size);
  };
  const T value = branch(size < 8, near, far);
  if (z.is_constant()) {
    return z.like(value);
  }
  const J u = 1 / (z + stirling_shift);
  J series = z.literal(stirling_series.back());
  for (std::size_t k = stirling_series.size() - 1; k-- > 0;) {
    series = series * (u * u) + stirling_series[k];
  }
  J product = 1 - u;
  for (int k = 2; k <= stirling_shift; ++k) {
    product = product * (1 - k * u);
  }
  const J moved = 0.5 * log(z + stirling_shift) + u * series;
  return (moved + (z - 1) * log1p(stirling_shift / z) - log(product)).with_value(value);
}

// 1 + u r(1) + u^2 r(1) r(2) + ..., for a small u.
template <class J>
J short_series(Mask<J> needed, const J& u, const auto& ratio) {
  const auto step = [&ratio](auto& state, auto& given, auto n) {
    auto& [sum, term] = state;
    term = term * given[0] * ratio(n);
    sum = sum + term;
    return still_counts(term, sum);
  };
  return repeat(needed, most_steps, std::array{u.literal(1), u.literal(1)}, std::array{u}, step);
}

// log(1 + u) / u, whose derivatives do not cancel at 0.
template <class J>
J log1p_ratio(const J& u) {
  const Mask<J> is_small = abs(u.value()) < 0.01;
  const auto near = [&] { return short_series(is_small, u, [](auto n) { return -n / (n + 1); }); };
  return branch(is_small, near, [&] { return log1p(u) / u; });
}

// (lgamma(q + p) - lgamma(q)) / p for q >= 1 and 0 <= p <= 1.
template <class J>
J log_gamma_slope(const J& q, const J& p) {
  // The product of 1 + p / (q + k) is 1 + p growth.
  const auto step = [](auto& state, auto& given, auto n) {
    state[0] = state[0] + (state[0] * given[1] + 1) / (given[0] + (n - 1));
    return n > 0;
  };
  const J growth =
      repeat(q.value() > 0, stirling_shift, std::array{q.literal(0)}, std::array{q, p}, step);
  const J from = q + stirling_shift;
  const J u = 1 / from;
  const J v = 1 / (from + p);
  // The series at v^2, and its divided difference between there and u^2.
  J series = q.literal(stirling_series.back());
  J slope = q.literal(0);
  for (std::size_t k = stirling_series.size() - 1; k-- > 0;) {
    slope = slope * (u * u) + series;
    series = series * (v * v) + stirling_series[k];
  }
  const J rest = u * v * (series + u * (u + v) * slope);
  return ((1 - 0.5 * u) * log1p_ratio(p * u) - 1) + log(from + p) - rest -
         growth * log1p_ratio(p * growth);
}

// log(1 + excess), which is also log(ratio) and `parts`. Each serves where the one before is lost.
template <class J>
J log_of_ratio(const J& excess, typename J::Number ratio, const J& parts) {
  const auto near = [&] { return excess.value() + log1p_minus(excess).value(); };
  const auto far = [&] { return select(ratio > 1e-290, log(ratio), parts.value()); };
  return parts.with_value(branch(abs(excess.value()) <= 0.5, near, far));
}

// The logarithm of a x^-a times the integral of t^(a - 1) (1 - t)^(b - 1) up to x, over a < 1. The
// gamma function has x = 0 and its own argument for b x.
template <class J>
J log_power_series(const J& a, const J& x, const J& bx) {
  const auto step = [](auto& state, auto& given, auto n) {
    auto& [sum, power] = state;
    power = power * (given[1] - given[2] * (1 / n));
    const J term = power / (given[0] + n);
    sum = sum + term;
    return still_counts(term, sum);
  };
  const std::array start{a.literal(0), a.literal(1)};
  const J sum = repeat(a.value() < 1, most_steps, start, std::array{a, x, bx}, step);
  return sum * log1p_ratio(a * sum);
}

// Below this shape a, the power series gives the upper tail, with its factor a taken out. A mixed
// derivative of that tail's logarithm would otherwise lose a factor 1 / a.
inline constexpr double tiny_shape = 1e-3;

// (1 - exp(a e)) / a, for a small a e.
template <class J>
J shortfall(Mask<J> needed, const J& a, const J& e) {
  return -e * short_series(needed, a * e, [](auto n) { return 1 / (n + 1); });
}

// first + a_1 / (b_1 + a_2 / (b_2 + ...)), where `terms(given, m)` is a_m and b_m. Steed's method
// makes it a sum, whose terms fall to 0 in every derivative.
template <class J, std::size_t G>
J continued_fraction(Mask<J> needed, const J& first, const std::array<J, G>& given,
                     const auto& terms) {
  const auto step = [&terms](auto& state, auto& own, auto m) {
    auto& [sum, term, ratio] = state;
    const auto [above, below] = terms(own, m);
    const J carried = above * ratio;
    ratio = 1 / (below + carried);
    term = branch(m == 1, [&] { return above; }, [&] { return -(carried * term); }) * ratio;
    sum = sum + term;
    return still_counts(term, sum);
  };
  return repeat(needed, most_steps, std::array{first, first.literal(0), first.literal(0)}, given,
                step);
}

// The terms of DiDonato and Morris's fraction for I_x(a, b), where lambda = a (1 - x) - b x, times
// (a + 1) / a. It starts from lambda + 1. The gamma function has x = 0 and its argument for b x.
template <class J>
std::pair<J, J> lower_fraction_terms(const J& a, const J& x, const J& bx, const J& lambda,
                                     typename J::Number m) {
  const J inverse = 1 / (a + (2 * m - 1));
  const J falling = (bx - x * m) * inverse * m;
  const J rising = (bx + (a + (m - 1)) * x) * inverse;
  return {falling * rising * (a + select(m == 1, 1, m - 1)),
          falling + m + (a + m) / (a + (2 * m + 1)) * (lambda + 1 + (2 - x) * m)};
}

// Near the mean, a fraction takes 9 n^(1/3) steps, where n = a b / (a + b). At z deviations from
// it, 340 / z^2 are enough. Quadrature takes over where both would be above about 100.
template <class T>
auto is_beside_large_mean(T n, T z_squared) {
  return (n > 1500) & (z_squared < 4);
}

// The integral over v > 0 of exp(exponent(given, v)), which is nearly a normal density's tail of
// deviation `width`. It is the trapezoidal rule in t, where v / width = exp(t - exp(-t)).
template <class J, std::size_t G>
J normal_like_integral(Mask<J> needed, const std::array<J, G>& given_and_width,
                       const auto& exponent) {
  constexpr int nodes = 50;
  const auto step = [&exponent](auto& state, auto& given, auto n) {
    constexpr double spacing = 0.125;
    const auto t = spacing * n - 3.75;
    const auto decay = exp(-t);
    const auto v = given.back().value() * exp(t - decay);
    state[0] = state[0] + exp(exponent(given, v)) * (spacing * v * (1 + decay));
    return n > 0;
  };
  return repeat(needed, nodes, std::array{given_and_width[0].literal(0)}, given_and_width, step);
}

// x^p exp(rest), for `log_x` = log(x). Each power of the step in x has an exponential of its own,
// so a derivative neither cancels nor overflows on its way as x falls to 0.
template <class J>
J power_times_exp(const J& x, typename J::Number log_x, const J& p, const J& rest) {
  const J step = x.with_value(constant_like(log_x, 0));
  J factor = x.literal(1);
  J sum = x.literal(0);
  for (int m = 0; m < x.powers().orders[2]; ++m) {
    sum = sum + chain(factor, exp(chain(p - m, x.like(log_x)) + rest));
    factor = factor * step * (p - m) * (1.0 / (m + 1));
  }
  return sum;
}

}  // namespace pullback::elementwise::wide
