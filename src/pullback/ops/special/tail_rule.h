// The tails of a distribution and their logarithms as one operation, with a member for each mixed
// derivative. A member runs the law's algorithm on series, and takes their last term.
#pragma once

#include <algorithm>
#include <vector>

#include "pullback/ops/special/jet.h"

namespace pullback::elementwise::wide {

// The tail that is computed directly: exp(exponent) p / (p + q). A shape parameter that may be tiny
// is kept out of the exponent, where its derivatives would cancel. If the tail is near 1, the error
// of the exponent must be small beside the other tail.
template <class J>
struct Tail {
  Mask<J> is_lower;
  J p;
  J q;
  J exponent;
};

// The bits of a member's kind.
inline constexpr int logarithmic = 1;
inline constexpr int upper = 2;

// The orders in the two shapes and in x that a series has room for.
template <int Shapes>
inline constexpr auto mixed_orders = [] {
  std::pair<std::array<std::array<int, 3>, 131>, int> all{};
  for (int k = 0; k < Powers::most_terms; ++k) {
    for (int j = 0; j < (Shapes == 2 ? Powers::most_terms : 1); ++j) {
      for (int i = 0; (i + 1) * (j + 1) * (k + 1) <= Powers::most_terms; ++i) {
        all.first[all.second++] = {i, j, k};
      }
    }
  }
  return all;
}();

// p / (p + q), with derivatives that do not cancel where it is near 1.
template <class J>
J share(const J& p, const J& q) {
  const Mask<J> is_smaller = p.value() < q.value();
  const J smaller = select(is_smaller, p, q) / (p + q);
  return select(is_smaller, smaller, 1 - smaller);
}

// The other tail, given the value of the `direct` one.
template <class J>
J::Number complement(const Tail<J>& tail, typename J::Number direct) {
  const auto near_one = [&] {
    const auto total = tail.p.value() + tail.q.value();
    return tail.q.value() / total - tail.p.value() / total * expm1(tail.exponent.value());
  };
  return branch(direct > 0.5, near_one, [&] { return 1 - direct; });
}

// A `Law<J>` is made from the series of x and the shapes, and has `is_valid`, `tail()` and
// `density()`. `Traits` has its `name`, `arity`, `kinds` and `singularities`, and may have a
// `unit(shape)` in which the series counts the first shape.
template <template <class> class Law, class Traits>
class TailRule : public Traits {
 public:
  static constexpr const auto& orders = mixed_orders<Traits::arity - 1>.first;
  static constexpr int highest_order = mixed_orders<Traits::arity - 1>.second - 1;

  explicit TailRule(Member member) : powers_(orders[member.order]), kind_(member.kind) {
    for (const int order : powers_.orders) {
      factorials_ *= rising(1, order);
    }
  }

  template <class T, class... Shapes>
  [[nodiscard]] T value(T x, Shapes... shapes) const {
    if constexpr (std::is_same_v<T, double>) {
      if (powers_.terms <= 2) {
        return powers_.terms == 1 ? derivative<Jet<T, 1>>(x, shapes...)
                                  : derivative<Jet<T, 2>>(x, shapes...);
      }
    }
    return derivative<Jet<T, Powers::most_terms>>(x, shapes...);
  }

  [[nodiscard]] Factors partial(const Arrays& x, const Array& /*y*/, std::size_t index) const {
    std::array<int, 3> raised = powers_.orders;
    ++raised[index == 0 ? 2 : index - 1];
    return member(x, raised, kind_);
  }

  // Of the operands x and the shapes, with these orders in the shapes and x.
  static Array member(const Arrays& x, std::array<int, 3> wanted, int kind) {
    const auto place = static_cast<int>(std::ranges::find(orders, wanted) - orders.begin());
    if (place > highest_order) {
      throw ValueError(Traits::name, " has derivatives up to order ", Powers::most_terms - 1,
                       " in one argument, and all mixed ones up to order 5, but not this one.");
    }
    if constexpr (Traits::arity == 2) {
      return apply<TailRule>({x[0], x[1]}, {place, kind});
    } else {
      return apply<TailRule>({x[0], x[1], x[2]}, {place, kind});
    }
  }

 private:
  template <class J, class T, class... Second>
  [[nodiscard]] T derivative(T x, T shape, Second... second) const {
    T unit = constant_like(x, 1);
    if constexpr (requires { Traits::unit(shape); }) {
      unit = powers_.orders[0] > 1 ? Traits::unit(shape) : unit;
    }
    const Law<J> law(J::variable(powers_, x, 2),
                     (J::variable(powers_, shape, 0) * unit).with_value(shape),
                     J::variable(powers_, second, 1)...);
    const auto valid = [&] {
      T last = series<J>(law)[powers_.terms - 1] * factorials_;
      for (int k = 0; k < powers_.orders[0]; ++k) {
        last = last / unit;
      }
      return last;
    };
    return branch(law.is_valid, valid, [&] { return constant_like(x, not_a_number); });
  }

  // Puts the integral of the density in the terms that have a power of x.
  template <class J>
  [[nodiscard]] J with_slopes_in_x(J tail, const Law<J>& law) const {
    if (powers_.orders[2] > 0) {
      const J density = law.density();
      for (int t = powers_.strides[2]; t < tail.size(); ++t) {
        const double sign = (kind_ & upper) != 0 ? -1 : 1;
        tail.set(t, density[t - powers_.strides[2]] * (sign / powers_.of(t, 2)));
      }
    }
    return tail;
  }

  template <class J>
  [[nodiscard]] J series(const Law<J>& law) const {
    using T = J::Number;
    if ((kind_ & logarithmic) == 0 && powers_.orders[2] > 0) {
      return with_slopes_in_x(law.x.literal(0), law);
    }
    const Tail<J> own = law.tail();
    const J direct = share(own.p, own.q) * exp(own.exponent);
    const T rest = complement(own, direct.value());
    const Mask<J> is_direct = (kind_ & upper) != 0 ? !own.is_lower : own.is_lower;
    const J wanted = select(is_direct, direct, (-direct).with_value(rest));
    if ((kind_ & logarithmic) == 0) {
      return wanted;
    }
    const auto near = [&] {
      const T other = select(is_direct, rest, direct.value());
      const auto from_other = [&] { return log1p(-other); };
      const T value = branch(other < 0.5, from_other, [&] { return log(wanted.value()); });
      return log_with_value(with_slopes_in_x(wanted, law), value);
    };
    // At the end of the support the logarithm is -inf for every shape.
    const auto far = [&] {
      const J sum = own.exponent + (log(own.p) - log(own.p + own.q));
      return powers_.orders[2] > 0 ? sum
                                   : select(sum.value() == -infinity, sum.like(sum.value()), sum);
    };
    return branch(is_direct & (direct.value() < 1e-3), far, near);
  }

  Powers powers_;
  int kind_;
  double factorials_ = 1;
};

// Stands in for an infinite argument, so that the derivatives have their limits.
inline constexpr double huge = 1e300;

template <class J>
J finite(const J& x) {
  return x.with_value(select(x.value() == infinity, huge, x.value()));
}

}  // namespace pullback::elementwise::wide
