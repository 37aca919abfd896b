// The Bessel functions of order 0 and 1.
#include "pullback/ops/special/bessel.h"

#include "pullback/ops/special/fits.h"
#include "pullback/ops/special/wide_rule.h"

namespace pullback {
namespace elementwise::wide {
namespace {

namespace fits = pullback::detail::fits;
using pullback::detail::Bessel;

// The n-th derivative of Hankel's series for I_v(x) exp(-x), of kind 0, or K_v(x) exp(x).
class BesselTail : public Rule {
 public:
  static constexpr auto name = "bessel_tail";
  static constexpr std::size_t arity = 2;
  static constexpr int highest_order = 12;
  static constexpr int kinds = 2;

  explicit BesselTail(Member member) : member_(member) {}

  // From here on, the terms that are left out are below 1e-17.
  static Array start(const Array& v) { return 25 + 0.5 * square(v); }

  template <class T>
  [[nodiscard]] T value(T v, T x) const {
    constexpr int terms = 24;
    const int n = member_.order;
    const double sign = member_.kind == 0 ? -1 : 1;
    const T inverse = 1 / x;
    T sum = constant_like(x, rising(terms + 0.5, n));
    for (int k = terms; k > 0; --k) {
      const T ratio = (v - (k - 0.5)) * (v + (k - 0.5)) * inverse * (sign / (2 * k));
      sum = sum * ratio + rising(k - 0.5, n);
    }
    for (int k = 0; k < n; ++k) {
      sum = -sum * inverse;
    }
    return sum * std::sqrt(member_.kind == 0 ? 0.5 / pi : 0.5 * pi) / sqrt(x);
  }

  // For I, the function whose slope this is has refused a derivative in v already.
  [[nodiscard]] Factors partial(const Arrays& x, const Array& /*y*/, std::size_t index) const {
    if (index == 0 && member_.kind == 1) {
      return bessel_k_order_slope(Bessel::scaled_k, x[0], x[1], member_.order);
    }
    if (index == 0) {
      throw TypeError("A Bessel function has no derivative in its order here.");
    }
    return apply<BesselTail>({x[0], x[1]}, {member_.order + 1, member_.kind});
  }

 private:
  Member member_;
};

// The n-th derivative of the sum of c_m x^(2 m), where c_m = sign^m / (2^m m!)^2. That is I0 or J0.
// If `harmonic`, each term is also multiplied by 1 + 1/2 + ... + 1/m, as in K0 and Y0.
class PowerSeries {
 public:
  PowerSeries(int n, double sign, int terms, bool harmonic) : is_odd_(n % 2 == 1) {
    double c = 1;
    double harmonic_sum = 0;
    for (int m = 0; std::ssize(coefficients_) < terms; ++m) {
      if (2 * m >= n) {
        coefficients_.push_back(c * rising(2 * m - n + 1, n) * (harmonic ? harmonic_sum : 1));
      }
      c *= sign / (4 * (m + 1) * (m + 1));
      harmonic_sum += 1.0 / (m + 1);
    }
  }

  template <class T>
  T operator()(T x) const {
    const T even = evaluate_polynomial(coefficients_, x * x);
    return is_odd_ ? x * even : even;
  }

 private:
  bool is_odd_;
  Coefficients coefficients_;
};

// The n-th derivative of the function of order 0. The first is that of order 1, but for its sign.
// Kind 1 of I or K is that derivative times exp(-x) or exp(x).
template <Bessel Function>
class Cylinder : public Rule {
  static constexpr bool is_modified = Function == Bessel::i || Function == Bessel::k;
  static constexpr bool is_singular = Function == Bessel::y || Function == Bessel::k;
  static constexpr double sign = is_modified ? 1 : -1;
  // The series serve up to here. Those that cancel have lost two bits by then.
  static constexpr double edge = Function == Bessel::i ? 8 : Function == Bessel::k ? 1.5 : 3;
  static constexpr int terms = Function == Bessel::i ? 24 : Function == Bessel::k ? 12 : 16;

 public:
  static constexpr auto name = std::array{"j0", "y0", "i0", "k0"}[static_cast<int>(Function)];
  static constexpr int highest_order = 12;
  static constexpr int kinds = is_modified ? 2 : 1;
  static constexpr Singularities singularities{.steep_operand = is_singular ? 0 : -1};

  explicit Cylinder(Member member) : order_(member.order), is_scaled_(member.kind == 1) {
    if (is_singular) {
      for (const int k : {0, 1, 2, 3}) {
        series_.emplace_back(k % 2, sign, terms, k >= 2);
      }
    } else {
      series_.emplace_back(order_, sign, terms, false);
    }
  }

  template <class T>
  [[nodiscard]] T value(T x) const {
    const T size = is_singular ? x : abs(x);
    const T right = branch(size < edge, [&] { return near(size); }, [&] { return far(size); });
    if (is_singular) {
      return select(x == 0, sign * minus_one_to(order_) * infinity, right);
    }
    return order_ % 2 == 0 ? right : right * copysign(constant_like(x, 1), x);
  }

  [[nodiscard]] Factors partial(const Arrays& x, const Array& y, std::size_t /*index*/) const {
    const Array next = apply<Cylinder>({x[0]}, {order_ + 1, is_scaled_ ? 1 : 0});
    if (!is_scaled_) {
      return next;
    }
    const Array difference = is_singular ? next + y : next - y;
    if (order_ > 1) {  // Only the differences of lower orders lead here.
      return difference;
    }
    const double flip = is_singular ? minus_one_to(order_) : 1;
    const Bessel kind = is_singular ? Bessel::scaled_k : Bessel::scaled_i;
    return flip * scaled_bessel_slope(kind, widen(order_), x[0], flip * difference);
  }

 private:
  template <class T>
  [[nodiscard]] T near(T x) const {
    T own = series_[0](x);
    if (is_singular) {
      constexpr double factor = is_modified ? -1 : 2 / pi;
      const T logarithm = log(x) + (std::numbers::egamma - std::numbers::ln2);
      own = factor * climb(x, logarithm * own - series_[2](x),
                           own / x + (logarithm * series_[1](x) - series_[3](x)));
    }
    return is_scaled_ ? own * exp(is_singular ? x : -x) : own;
  }

  template <class T>
  [[nodiscard]] T far(T size) const {
    const T x = is_modified && !is_scaled_ ? at_most(size, 800) : size;
    const T t = 2 * edge / x - 1;
    if constexpr (Function == Bessel::i) {
      const T scaled = climb(x, fits::i0_far(t), fits::i1_far(t)) / sqrt(x);
      const T root = exp(0.5 * x);
      return is_scaled_ ? scaled : scaled * root * root;
    } else if constexpr (Function == Bessel::k) {
      const T scaled = climb(x, fits::k0_far(t), -fits::k1_far(t)) / sqrt(x);
      return is_scaled_ ? scaled : scaled * exp(-x);
    } else {
      // The cosine and sine of x - pi / 4, times sqrt(2). Y is J a quarter turn later.
      const T sum = cos(x) + sin(x);
      const T gap = sin(x) - cos(x);
      const T c = is_singular ? gap : sum;
      const T s = is_singular ? -sum : gap;
      const T wave = climb(x, fits::hankel_p0(t) * c - fits::hankel_q0(t) / x * s,
                           -(fits::hankel_p1(t) * s + fits::hankel_q1(t) / x * c));
      return select(x == infinity, 0, wave * std::numbers::inv_sqrtpi / sqrt(x));
    }
  }

  // From f and f', by the derivatives of x f'' + f' = sign x f.
  template <class T>
  [[nodiscard]] T climb(T x, T f, T slope) const {
    T before = constant_like(x, 0);
    for (int n = 0; n + 1 < order_; ++n) {
      const T next = (sign * n * before - (n + 1) * slope) / x + sign * f;
      before = std::exchange(f, std::exchange(slope, next));
    }
    return order_ == 0 ? f : slope;
  }

  int order_;
  bool is_scaled_;
  std::vector<PowerSeries> series_;
};

Array low_order(std::string_view caller, Bessel kind, int v, const Array& x) {
  const auto f = [&](const Array& own) {
    if (kind != Bessel::scaled_i) {
      return low_order_bessel(kind, v, own);
    }
    const Array right = low_order_bessel(kind, v, pullback::detail::distance_for_order(v, own));
    return v == 0 ? right : where(own < 0, -right, right);
  };
  return widened(caller, f, x);
}

}  // namespace
}  // namespace elementwise::wide

namespace wide = elementwise::wide;
using detail::Bessel;

Array detail::low_order_bessel(Bessel kind, int v, const Array& x) {
  const wide::Member member{v, kind >= Bessel::scaled_i ? 1 : 0};
  if (kind == Bessel::i || kind == Bessel::scaled_i) {
    return wide::apply<wide::Cylinder<Bessel::i>>({x}, member);
  }
  const Array derivative = kind == Bessel::j ? wide::apply<wide::Cylinder<Bessel::j>>({x}, member)
                           : kind == Bessel::y
                               ? wide::apply<wide::Cylinder<Bessel::y>>({x}, member)
                               : wide::apply<wide::Cylinder<Bessel::k>>({x}, member);
  return v == 0 ? derivative : -derivative;
}

Array detail::scaled_bessel_slope(Bessel kind, const Array& v, const Array& x,
                                  const Array& difference) {
  const wide::Member slope{1, kind == Bessel::scaled_i ? 0 : 1};
  return where(x >= wide::BesselTail::start(v), wide::apply<wide::BesselTail>({v, x}, slope),
               difference);
}

Array detail::distance_for_order(const Array& v, const Array& x) {
  if (v.rank() == 0 && !v.is_traced()) {
    return v.item() == 0 ? abs(x) : where(x < 0, -x, x);
  }
  return where(v == 0, abs(x), where(x < 0, -x, x));
}

Array special::j0(const Array& x) { return wide::low_order("j0", Bessel::j, 0, x); }
Array special::j1(const Array& x) { return wide::low_order("j1", Bessel::j, 1, x); }
Array special::y0(const Array& x) { return wide::low_order("y0", Bessel::y, 0, x); }
Array special::y1(const Array& x) { return wide::low_order("y1", Bessel::y, 1, x); }
Array special::i0(const Array& x) { return wide::low_order("i0", Bessel::i, 0, x); }
Array special::i1(const Array& x) { return wide::low_order("i1", Bessel::i, 1, x); }
Array special::k0(const Array& x) { return wide::low_order("k0", Bessel::k, 0, x); }
Array special::k1(const Array& x) { return wide::low_order("k1", Bessel::k, 1, x); }
Array special::i0e(const Array& x) { return wide::low_order("i0e", Bessel::scaled_i, 0, x); }
Array special::i1e(const Array& x) { return wide::low_order("i1e", Bessel::scaled_i, 1, x); }
Array special::k0e(const Array& x) { return wide::low_order("k0e", Bessel::scaled_k, 0, x); }
Array special::k1e(const Array& x) { return wide::low_order("k1e", Bessel::scaled_k, 1, x); }

}  // namespace pullback
