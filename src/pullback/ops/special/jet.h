// Truncated Taylor series in up to three variables, of numbers or of Scalars. An algorithm that is
// run on them gives its own derivatives.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <type_traits>

#include "pullback/ops/special/wide_rule.h"

namespace pullback::elementwise::wide {

// The powers that a series keeps: up to `orders[k]` of variable k. Terms are numbered with the
// first variable fastest, so the number of a product is the sum of its factors' numbers.
struct Powers {
  // Enough for any mixed derivative of order 5, and for order 17 in one variable.
  static constexpr int most_terms = 18;

  explicit Powers(std::array<int, 3> highest)
      : orders(highest),
        strides{1, orders[0] + 1, (orders[0] + 1) * (orders[1] + 1)},
        terms(strides[2] * (orders[2] + 1)) {
    for (int t = 0; t < terms; ++t) {
      degrees[t] = of(t, 0) + of(t, 1) + of(t, 2);
      for (int i = 0; i <= t; ++i) {
        const bool divides = of(i, 0) <= of(t, 0) && of(i, 1) <= of(t, 1);
        divisors[t] |= divides ? 1U << i : 0;
      }
    }
  }

  // For plain values.
  static const Powers& none() {
    static const Powers powers({0, 0, 0});
    return powers;
  }

  // The power of `variable` in a term.
  [[nodiscard]] int of(int term, int variable) const {
    return term / strides[variable] % (orders[variable] + 1);
  }

  std::array<int, 3> orders;
  std::array<int, 3> strides;
  int terms;
  std::array<int, most_terms> degrees{};
  std::array<std::uint32_t, most_terms> divisors{};  // A bit for each term.
};

// A series with room for N terms, which has exactly N if that is 1 or 2. A term that is absent is
// zero, costs nothing, and makes no NaN of an infinite factor.
template <class T, int N>
class Jet {
 public:
  using Number = T;
  static constexpr bool is_short = N <= 2;

  Jet() = default;
  Jet(const Powers& powers, T value) : powers_(&powers) { terms_[0] = value; }

  static Jet variable(const Powers& powers, T value, int which) {
    Jet x(powers, value);
    if (N > 1 && powers.orders[which] > 0) {
      x.set(powers.strides[which], constant_like(value, 1));
    }
    return x;
  }

  [[nodiscard]] const Powers& powers() const { return *powers_; }
  [[nodiscard]] int size() const { return is_short ? N : powers_->terms; }
  [[nodiscard]] int degree(int t) const { return is_short ? t : powers_->degrees[t]; }
  [[nodiscard]] bool has(int t) const { return t == 0 || (present_ >> t & 1) != 0; }
  [[nodiscard]] bool is_constant() const { return N == 1 || present_ == 1; }
  [[nodiscard]] T value() const { return terms_[0]; }
  [[nodiscard]] T operator[](int t) const { return has(t) ? terms_[t] : constant_like(value(), 0); }

  void set(int t, T term) {
    terms_[t] = term;
    present_ |= 1U << t;
  }
  void add(int t, T term) { set(t, has(t) ? terms_[t] + term : term); }

  // A constant of the same kind.
  [[nodiscard]] Jet like(T constant) const { return {*powers_, constant}; }
  [[nodiscard]] Jet literal(double constant) const {
    return like(constant_like(value(), constant));
  }
  // The same derivatives, with a value that was found in a better way.
  [[nodiscard]] Jet with_value(T better) const {
    Jet result = *this;
    result.terms_[0] = better;
    return result;
  }

  [[nodiscard]] Jet map(const auto& f) const {
    Jet result = like(f(value()));
    for (int t = 1; t < size(); ++t) {
      if (has(t)) {
        result.set(t, f(terms_[t]));
      }
    }
    return result;
  }

  // Calls f(i) for each term i of this, from `first` on, for which `other` has the term t - i.
  void for_pairs(const Jet& other, int t, int first, const auto& f) const {
    for (int i = first; i <= t; ++i) {
      if ((is_short || (powers_->divisors[t] >> i & 1) != 0) && has(i) && other.has(t - i)) {
        f(i);
      }
    }
  }

  friend Jet operator-(const Jet& a) {
    return a.map([](T term) { return -term; });
  }
  friend Jet operator+(Jet a, const Jet& b) {
    for (int t = 0; t < a.size(); ++t) {
      if (b.has(t)) {
        a.add(t, b[t]);
      }
    }
    return a;
  }
  friend Jet operator-(const Jet& a, const Jet& b) { return a + -b; }
  friend Jet operator*(const Jet& a, const Jet& b) { return a.times(b, std::multiplies()); }
  // The product in which a zero wins.
  friend Jet chain(const Jet& a, const Jet& b) {
    return a.times(b, [](T x, T y) { return elementwise_chain(x, y); });
  }
  friend Jet operator/(const Jet& a, const Jet& b) {
    Jet result = a.with_value(a.value() / b.value());
    for (int t = 1; t < a.size(); ++t) {
      b.for_pairs(result, t, 1, [&](int i) { result.add(t, -(b[i] * result[t - i])); });
      if (result.has(t)) {
        result.set(t, result[t] / b.value());
      }
    }
    return result;
  }

  template <pullback::detail::ScalarOrNumber S>
  friend Jet operator+(const Jet& a, S b) {
    return a.with_value(a.value() + b);
  }
  template <pullback::detail::ScalarOrNumber S>
  friend Jet operator-(const Jet& a, S b) {
    return a.with_value(a.value() - b);
  }
  template <pullback::detail::ScalarOrNumber S>
  friend Jet operator*(const Jet& a, S b) {
    return a.map([b](T term) { return term * b; });
  }
  friend Jet operator+(double a, const Jet& b) { return b + a; }
  friend Jet operator-(double a, const Jet& b) { return -b + a; }
  friend Jet operator*(double a, const Jet& b) { return b * a; }
  friend Jet operator/(double a, const Jet& b) { return b.literal(a) / b; }

 private:
  static T elementwise_chain(T x, T y) {
    using elementwise::chain;
    return chain(x, y);
  }

  [[nodiscard]] Jet times(const Jet& b, const auto& product) const {
    Jet result = like(product(value(), b.value()));
    for (int t = 1; t < size(); ++t) {
      for_pairs(b, t, 0, [&](int i) { result.add(t, product(terms_[i], b.terms_[t - i])); });
    }
    return result;
  }

  std::array<T, N> terms_{};
  std::uint32_t present_ = 1;
  const Powers* powers_ = nullptr;
};

using elementwise::chain, elementwise::exp, elementwise::log, elementwise::log1p;

// A bool, or a Scalar that is one.
template <class J>
using Mask = std::conditional_t<std::is_same_v<typename J::Number, Scalar>, Scalar, bool>;

template <class T, int N>
Jet<T, N> select(Mask<Jet<T, N>> condition, const Jet<T, N>& a, const Jet<T, N>& b) {
  if constexpr (std::is_same_v<T, Scalar>) {
    Jet<T, N> result = a;
    for (int t = 0; t < a.size(); ++t) {
      if (a.has(t) || b.has(t)) {
        result.set(t, select(condition, a[t], b[t]));
      }
    }
    return result;
  } else {
    return condition ? a : b;
  }
}

// y' = y x'. Where the value is 0, so are the derivatives, whatever those of x are.
template <class T, int N>
Jet<T, N> exp(const Jet<T, N>& x) {
  Jet<T, N> y = x.literal(1);
  for (int t = 1; t < x.size(); ++t) {
    x.for_pairs(y, t, 1, [&](int i) {
      y.add(t, x[i] * y[t - i] * (static_cast<double>(x.degree(i)) / x.degree(t)));
    });
  }
  return chain(x.like(exp(x.value())), y);
}

// The logarithm of x, whose `value` is given. x y' = x'.
template <class T, int N>
Jet<T, N> log_with_value(const Jet<T, N>& x, T value) {
  Jet<T, N> y = x.with_value(value);
  for (int t = 1; t < x.size(); ++t) {
    y.for_pairs(x, t, 1, [&](int i) {
      if (i < t) {
        y.add(t, y[i] * x[t - i] * (-static_cast<double>(x.degree(i)) / x.degree(t)));
      }
    });
    if (y.has(t)) {
      y.set(t, y[t] / x.value());
    }
  }
  return y;
}

template <class T, int N>
Jet<T, N> log(const Jet<T, N>& x) {
  return log_with_value(x, log(x.value()));
}

template <class T, int N>
Jet<T, N> log1p(const Jet<T, N>& x) {
  return log_with_value(x + 1, log1p(x.value()));
}

// log(1 + x) - x for |x| <= 1/2, from the series of atanh(x / (2 + x)). y' = -x x' / (1 + x).
template <class T, int N>
Jet<T, N> log1p_minus(const Jet<T, N>& x) {
  static constexpr auto odd_reciprocals = [] {
    std::array<double, 16> all{};
    for (std::size_t k = 0; k < all.size(); ++k) {
      all[k] = 2.0 / static_cast<double>(2 * k + 3);
    }
    return all;
  }();
  const T r = x.value() / (2 + x.value());
  Jet<T, N> y = x.like(r * (r * r * evaluate_polynomial(odd_reciprocals, r * r) - x.value()));
  const Jet<T, N> slope = -x / (x + 1);
  for (int t = 1; t < x.size(); ++t) {
    x.for_pairs(slope, t, 1, [&](int i) {
      y.add(t, x[i] * slope[t - i] * (static_cast<double>(x.degree(i)) / x.degree(t)));
    });
  }
  return y;
}

}  // namespace pullback::elementwise::wide
