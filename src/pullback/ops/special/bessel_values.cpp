// The Bessel functions of any real order, for plain numbers.
//
// Debye's expansions serve wherever the order or the argument is large, but near x = v for J and Y.
// Elsewhere K and the Hankel function J + i Y climb from a low order, in which direction their
// recurrence is stable. I and J then follow from a Wronskian, or from their series for small x.
#include <cmath>
#include <complex>

#include "pullback/ops/special/bessel.h"
#include "pullback/ops/special/fits.h"
#include "pullback/ops/special/wide_rule.h"

namespace pullback {
namespace elementwise::wide {
namespace {

namespace fits = pullback::detail::fits;
using pullback::detail::Bessel;
using Wave = std::complex<double>;

// Beyond this the recurrence across x = v takes millions of steps, and soon v + 1 rounds to v.
constexpr double highest_climb = 1e15;

// The sum of U_k(p) (t / p)^k, for Debye's polynomials U, given p^2.
template <class T>
T debye_sum(T t, double p_squared) {
  static const std::vector<Coefficients> polynomials = [] {
    std::vector<Coefficients> all{{1}};
    for (int k = 0; k < 15; ++k) {
      Coefficients next(k + 2);
      for (int j = 0; j <= k; ++j) {
        const double power = k + 2 * j;
        next[j] += all[k][j] * (power / 2 + 1 / (8 * (power + 1)));
        next[j + 1] -= all[k][j] * (power / 2 + 5 / (8 * (power + 3)));
      }
      all.push_back(std::move(next));
    }
    return all;
  }();
  T sum = 0;
  for (std::size_t k = polynomials.size(); k-- > 0;) {
    sum = sum * t + evaluate_polynomial(polynomials[k], p_squared);
  }
  return sum;
}

// Whether the terms left out are below 1e-17, where w^2 = |v^2 +- x^2|.
bool debye_serves(double v, double w) { return 0.5 + 1.5 * (v / w) * (v / w) <= w / 60; }

double root_gap(double v, double x) {
  return sqrt(abs(v - x)) * sqrt(0.5 * v + 0.5 * x) * sqrt(2.0);
}

// atanh(s) - s, or s - atan(s) if `sign` is -1, for s < 1/2.
double beyond_linear(double s, double sign) {
  double sum = 0;
  for (int k = 28; k > 0; --k) {
    sum = sum * sign * s * s + 1.0 / (2 * k + 1);
  }
  return sum * s * s * s;
}

// m exp(a + b), also where one factor alone is out of range.
double times_exp(double m, double a, double b = 0) {
  if (abs(a) < 350 && abs(b) < 350) {
    return m * exp(a) * exp(b);
  }
  const double root = exp(0.5 * (a + b));
  return m == 0 || std::isinf(m) ? m : m * root * root;
}

// K_u(z) exp(z) and K_(u+1)(z) exp(z) for |u| <= 1/2 and |z| <= 2, by Temme's series.
template <class T>
std::pair<T, T> temme_series(double u, T z) {
  const double even = fits::reciprocal_gamma_even(u * u);
  const double odd = fits::reciprocal_gamma_odd(u * u);
  const T logarithm = std::numbers::ln2 - log(z);
  const T power = pow(abs(z), -u) * exp(u * (std::numbers::ln2 - log(z / abs(z))));
  const T sinh_over_u = u == 0                   ? logarithm
                        : abs(u * logarithm) < 1 ? sinh(u * logarithm) / u
                                                 : (power - 1.0 / power) / (2 * u);
  T f = (u == 0 ? 1 : pi * u / sin(pi * u)) *
        (0.5 * odd * (power + 1.0 / power) + even * sinh_over_u);
  T p = 0.5 * power / (even - u * odd);
  T q = 0.5 / power / (even + u * odd);
  T c = 1;
  T first = f;
  T second = p;
  for (int term = 1; term < 15; ++term) {
    const double k = term;
    f = (k * f + p + q) / (k * k - u * u);
    c *= 0.25 * z * z / k;
    p /= k - u;
    q /= k + u;
    first += c * f;
    second += c * (p - k * f);
  }
  return {first * exp(z), 2.0 * second * exp(z) / z};
}

double inverse(double x) { return 1 / x; }
Wave inverse(Wave z) { return std::conj(z) / (z.real() * z.real() + z.imag() * z.imag()); }

// The same for |z| > 2, by running the recurrence of U(u + 1/2 + n, 2 u + 1, 2 z) down to n = 0.
template <class T>
std::pair<T, T> temme_fraction(double u, T z) {
  const auto weight = [u](int n) { return (n + 0.5) * (n + 0.5) - u * u; };
  T ratio = 0;
  T sum = 1;
  for (int n = 10 + static_cast<int>(380 / (abs(z) + std::real(z))); n > 0; --n) {
    ratio = inverse(2.0 * (z + static_cast<double>(n)) - weight(n) * ratio);
    sum = 1.0 + weight(n - 1) / n * ratio * sum;
  }
  const T first = sqrt(0.5 * pi / z) / sum;
  return {first, first * (z + (u + 0.5) - weight(0) * ratio) / z};
}

template <class T>
std::pair<T, T> low_order_k(double u, T z) {
  return abs(z) <= 2 ? temme_series(u, z) : temme_fraction(u, z);
}

// From the orders v - steps and the next to v and v + 1. `sign` is 1 for K, and -1 for J + i Y.
template <class T>
std::pair<T, T> climb(std::pair<T, T> f, double v, double steps, double x, double sign) {
  for (auto k = static_cast<std::int64_t>(steps); k-- > 0;) {
    f = {f.second, 2 * (v - k) / x * f.second + sign * f.first};
  }
  return f;
}

// I_(v+1) / I_v, or the same of J for x < v if `sign` is -1, from `steps` orders higher.
double falling_ratio(double v, double x, double sign, double steps) {
  double ratio = 0;
  for (auto k = static_cast<std::int64_t>(steps); k > 0; --k) {
    ratio = x / (2 * (v + k) + sign * x * ratio);
  }
  return ratio;
}

bool series_serves(double v, double x) { return x * x <= 2 * (v + 1); }

// I, or J if `sign` is -1.
double power_series(double v, double x, double sign) {
  double sum = 1;
  for (int k = 15; k > 0; --k) {
    sum = 1 + sum * (sign * 0.25 * x * x / (k * (v + k)));
  }
  return sum * pow(x, v) / (std::exp2(v) * (v < 1 ? std::tgamma(v + 1) : v * std::tgamma(v)));
}

// exp(-i pi t).
Wave half_turns_back(double t) { return {cos_pi(t), -sin_pi(t)}; }

// J + i Y for x > v. The phase is w - v acos(v / x) - pi / 4, in a form whose rounding is small.
Wave debye_wave(double v, double x) {
  const double w = root_gap(v, x);
  const Wave turn = w < 0.5 * v ? std::polar(1.0, v * beyond_linear(w / v, -1))
                                : std::polar(1.0, x) * half_turns_back(0.5 * v) *
                                      std::polar(1.0, v * (atan2(v, w) - v / x / (1 + w / x)));
  return turn * Wave(1, -1) * debye_sum(Wave(0, -1 / w), -(v / w) * (v / w)) *
         (std::numbers::inv_sqrtpi / sqrt(w));
}

// J + i Y of the orders v and v + 1, where Debye's expansion does not serve.
std::pair<Wave, Wave> climbed_wave(double v, double x) {
  for (std::int64_t steps = 8; static_cast<double>(steps) < v; steps += steps / 2) {
    if (const double u = v - steps; u + 1 < x && debye_serves(u + 1, root_gap(u + 1, x))) {
      return climb(std::pair{debye_wave(u, x), debye_wave(u + 1, x)}, v, steps, x, -1);
    }
  }
  const double u = v - rint(v);
  const auto [first, second] = low_order_k(u, Wave(0, -x));
  const Wave factor = Wave(0, -2 / pi) * half_turns_back(0.5 * u) * std::polar(1.0, x);
  return climb(std::pair{factor * first, factor * Wave(0, -1) * second}, v, rint(v), x, -1);
}

// J and Y for v >= 0 and x >= 0. Y is left out unless it is wanted or comes free.
std::pair<double, double> ordinary(double v, double x, bool wants_y) {
  if (x == 0 || x == infinity) {
    return {x == 0 && v == 0 ? 1 : 0, x == 0 ? -infinity : 0};
  }
  if (const double w = root_gap(v, x); debye_serves(v, w)) {
    if (x > v) {
      const Wave h = debye_wave(v, x);
      return {h.real(), h.imag()};
    }
    const double exponent = v * (w < 0.5 * v ? beyond_linear(w / v, 1) : acosh(v / x) - w / v);
    const double size = sqrt(0.5 / pi / w);
    return {times_exp(size * debye_sum(1 / w, (v / w) * (v / w)), -exponent),
            times_exp(-2 * size * debye_sum(-1 / w, (v / w) * (v / w)), exponent)};
  }
  if (v > highest_climb) {
    return {not_a_number, not_a_number};
  }
  if (series_serves(v, x)) {
    const double y = wants_y ? climbed_wave(v, x).first.imag() : 0;
    return {power_series(v, x, -1), std::isfinite(y) ? y : -infinity};
  }
  const auto [h, next] = climbed_wave(v, x);
  if (x >= v) {
    return {h.real(), h.imag()};
  }
  const double ratio = falling_ratio(v, x, -1, 15 + 8 * std::cbrt(x));
  return {2 / (pi * x) / (ratio * h.imag() - next.imag()), h.imag()};
}

// I = i exp(x + shift) and K = k exp(-x - shift).
struct Modified {
  double i = 0;
  double k = 0;
  double shift = 0;
};

// For v >= 0 and finite x >= 0. K is left out unless it is wanted or comes free.
Modified modified(double v, double x, bool wants_k) {
  if (x == 0) {
    return {v == 0 ? 1.0 : 0.0, infinity};
  }
  if (const double w = hypot(v, x); debye_serves(v, w)) {
    const double size = sqrt(0.5 / pi) / sqrt(w);
    return {size * debye_sum(1 / w, (v / w) * (v / w)),
            pi * size * debye_sum(-1 / w, (v / w) * (v / w)),
            v * (v / w / (1 + x / w) - asinh(v / x))};
  }
  const auto climbed = [&] { return climb(low_order_k(v - rint(v), x), v, rint(v), x, 1); };
  if (series_serves(v, x)) {
    return {power_series(v, x, 1) * exp(-x), wants_k ? climbed().first : 0};
  }
  const auto [k, next] = climbed();
  return {1 / (x * (next + falling_ratio(v, x, 1, 12 + 6.5 * sqrt(x)) * k)), k};
}

// For x >= 0. A negative order mixes the two solutions, by the sine and cosine of pi |v|.
double value_right(Bessel kind, double v, double x) {
  const double s = v < 0 ? sin_pi(-v) : 0;
  const double c = v < 0 ? cos_pi(-v) : 1;
  if (kind == Bessel::j || kind == Bessel::y) {
    const auto [j, y] = ordinary(abs(v), x, (kind == Bessel::j ? s : c) != 0);
    return kind == Bessel::j ? chain(c, j) - chain(s, y) : chain(s, j) + chain(c, y);
  }
  if (x == infinity) {
    return kind == Bessel::i ? infinity : 0;
  }
  const bool is_k = kind == Bessel::k || kind == Bessel::scaled_k;
  const auto [i, k, shift] = modified(abs(v), x, is_k || s != 0);
  if (is_k) {
    return times_exp(k, kind == Bessel::k ? -x : 0, -shift);
  }
  return times_exp(i, kind == Bessel::i ? x : 0, shift) +
         times_exp(chain(2 / pi * s, k), kind == Bessel::i ? -x : -2 * x, -shift);
}

}  // namespace
}  // namespace elementwise::wide

double detail::bessel_value(Bessel kind, double v, double x) {
  const bool has_parity = kind == Bessel::j || kind == Bessel::i || kind == Bessel::scaled_i;
  if (!std::isfinite(v) || std::isnan(x) || (x < 0 && !(has_parity && v == std::floor(v)))) {
    return elementwise::not_a_number;
  }
  return (x < 0 ? elementwise::cos_pi(v) : 1) *
         elementwise::wide::value_right(kind, v, std::abs(x));
}

}  // namespace pullback
