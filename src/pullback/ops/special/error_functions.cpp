// The inverses of the error function, and its kin in the complex plane.
#include "pullback/ops/elementwise/normal_values.h"
#include "pullback/ops/special/complex_value.h"

namespace pullback {
namespace elementwise::wide {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::sqrt2;

// d erfinv(x) = sqrt(pi) / 2 exp(y^2) dx.
struct Erfinv : Rule {
  static constexpr auto name = "erfinv";
  static constexpr Singularities singularities{.steep_operand = 0, .low = -1, .high = 1};
  template <class T>
  static T value(T x) {
    return sqrt2 / 2 * values::normal_quantile(0.5 * x, (1 - x) * (1 + x));
  }
  static Factors partial(const Arrays& /*x*/, const Array& y, std::size_t /*index*/) {
    return 0.5 / inv_sqrtpi * exp(square(y));
  }
};

struct Erfcinv : Rule {
  static constexpr auto name = "erfcinv";
  static constexpr Singularities singularities{.steep_operand = 0, .low = 0, .high = 2};
  template <class T>
  static T value(T x) {
    return sqrt2 / 2 * values::normal_quantile(0.5 * (1 - x), x * (2 - x));
  }
  static Factors partial(const Arrays& /*x*/, const Array& y, std::size_t /*index*/) {
    return -0.5 / inv_sqrtpi * exp(square(y));
  }
};

// One part of the n-th derivative in z = x + i y of F = w(z / s) / s, for y >= 0 and a width
// s >= 0. F is smooth at s = 0, and spreads as heat does: dF / ds = s F'' / 2.
//
// With g the n-th derivative of exp(-t^2), that of w(z) is i / pi times the integral of
// g(t) / (z - t). Near 0 this takes the trapezoidal rule, on whichever of two grids lies farther
// from x, and a term for the pole. Far away it takes the asymptotic series. In both, the real part
// is a Gaussian plus a multiple of y, and so keeps its digits on the real axis.
class Faddeeva : public Rule {
 public:
  static constexpr auto name = "faddeeva";
  static constexpr std::size_t arity = 3;
  static constexpr int highest_order = 10;
  static constexpr int kinds = 2;

  explicit Faddeeva(Member member) : order_(member.order), part_(member.kind) {
    for (int n = 0; n < order_; ++n) {
      Coefficients next(hermite_.size() + 1);
      for (std::size_t k = 0; k < hermite_.size(); ++k) {
        next[k + 1] -= 2 * hermite_[k];
        next[k == 0 ? 0 : k - 1] += k * hermite_[k];
      }
      hermite_ = std::move(next);
    }
    for (int k = 0; k < 2 * nodes; ++k) {
      const double t = 0.5 * spacing * k;
      const double pair = order_ % 2 == 1 ? 2 * t : k == 0 ? 1 : 2;
      weights_.push_back(pair * spacing / pi * evaluate_polynomial(hermite_, t) * exp(-t * t));
    }
    for (int k = 0; k < 22 + order_; ++k) {
      series_.push_back(minus_one_to(order_) * inv_sqrtpi * rising(0.5, k) *
                        rising(2 * k + 1, order_));
    }
  }

  template <class T>
  [[nodiscard]] T value(T x, T y, T s) const {
    const T radius = hypot(x, y);
    const auto is_near = radius < 8 * s;
    const auto has_pole = (is_near & (y < pi / spacing * s)) | ((y < s) & (abs(x) < 30 * s));
    const auto is_scaled = is_near | has_pole;
    const Complex<T> z{select(is_scaled, x / s, 0), select(is_scaled, y / s, 0)};
    const T place = rint(2 / spacing * z.re);
    const auto zero = [&] { return constant_like(x, 0); };
    T scaled = branch(
                   is_near, [&] { return part(trapezoid(z, place)); }, zero) +
               branch(has_pole, [&] { return part(pole(z, place, is_near)); }, zero);
    for (int n = 0; n <= order_; ++n) {
      scaled = scaled / select(is_scaled, s, 1);
    }
    const T total = scaled + branch(is_near, zero, [&] { return part(far(x, y, s, radius)); });
    const double spike = order_ == 0 && part_ == real_part ? infinity : not_a_number;
    const auto is_valid = (abs(x) >= 0) & (y >= 0) & (s >= 0);
    return select(is_valid, select((radius == 0) & (s == 0), spike, total), not_a_number);
  }

  [[nodiscard]] Factors partial(const Arrays& x, const Array& /*y*/, std::size_t index) const {
    const auto higher = [&](int steps, int kind) {
      return apply<Faddeeva>({x[0], x[1], x[2]}, {order_ + steps, kind});
    };
    if (index == 1) {
      return part_ == real_part ? -higher(1, imaginary_part) : higher(1, real_part);
    }
    return index == 0 ? higher(1, part_) : 0.5 * x[2] * higher(2, part_);
  }

 private:
  // The error of the rule is about exp(-(pi / spacing)^2), and that of ending it no more.
  static constexpr double spacing = 7.0 / 16;
  static constexpr int nodes = 17;

  template <class T>
  [[nodiscard]] T part(const Complex<T>& z) const {
    return part_ == real_part ? z.re : z.im;
  }

  // `place` is x in half spacings, rounded. The nodes t and -t are taken together.
  template <class T>
  [[nodiscard]] Complex<T> trapezoid(const Complex<T>& z, T place) const {
    const auto is_even = place == 2 * rint(0.5 * place);
    const auto choose = [&](double even, double odd) {
      return select(is_even, constant_like(place, even), odd);
    };
    const T cross = 2 * z.re * z.im;
    Complex<T> sum{constant_like(place, 0), constant_like(place, 0)};
    for (int k = nodes - 1; k >= 0; --k) {
      const T t = choose(spacing * (k + 0.5), spacing * k);
      const T gap = (z.re - t) * (z.re + t) - z.im * z.im;
      const T share = choose(weights_[2 * k + 1], weights_[2 * k]) / (gap * gap + cross * cross);
      sum = {sum.re + share * gap, sum.im - share};
    }
    sum.im = sum.im * cross;
    return (order_ % 2 == 0 ? sum * z : sum).times_i();
  }

  // g(z), times 2 q / (1 + q) beside the trapezoidal rule, with q = +-exp(2 pi i z / spacing).
  template <class T>
  [[nodiscard]] Complex<T> pole(const Complex<T>& z, T place, auto is_near) const {
    const T turn = 2 * z.re * z.im;
    const Complex<T> g =
        complex_polynomial(hermite_, z) * Complex<T>{cos(turn), -sin(turn)}.times(exp(z.im * z.im));
    const T phase = 2 * pi / spacing * (z.re - 0.5 * spacing * place);
    const Complex<T> q = Complex<T>{cos(phase), sin(phase)}.times(exp(-2 * pi / spacing * z.im));
    return select(is_near, g * (q.times(2) / q.plus(1)), g).times(values::bell(z.re, 1));
  }

  template <class T>
  [[nodiscard]] Complex<T> far(T x, T y, T s, T radius) const {
    const auto over_square = [&](T a) {
      return select(radius == infinity, 0, a / radius / radius);
    };
    const Complex<T> inverse{over_square(x), over_square(-y)};
    const Complex<T> ratio = inverse.times(s);
    Complex<T> sum = complex_polynomial(series_, ratio * ratio);
    for (int n = 0; n <= order_; ++n) {
      sum = sum * inverse;
    }
    return sum.times_i();
  }

  int order_;
  int part_;
  Coefficients hermite_{1};  // g(t) exp(t^2).
  Coefficients weights_;     // At each half spacing.
  Coefficients series_;
};

Array faddeeva(const Array& x, const Array& y, Member member) {
  return apply<Faddeeva>({x, y, widen(1)}, member);
}

// erfcx(x) = w(i x). Its slope 2 x y - 2 / sqrt(pi) cancels for large x.
struct Erfcx : Rule {
  static constexpr auto name = "erfcx";
  template <class T>
  static T value(T x) {
    const T right = values::scaled_erfc<T>(abs(x));
    const auto left = [&] {
      const T size = at_most(-x, 30);
      const T square = size * size;
      return exp(square) * (2 + 2 * fma(size, size, -square)) - right;
    };
    return branch(x < 0, left, [&] { return right; });
  }
  static Factors partial(const Arrays& x, const Array& y, std::size_t /*index*/) {
    const Array right = -faddeeva(widen(0), x[0], {1, imaginary_part});
    return where(x[0] < 0, 2 * x[0] * y - 2 * inv_sqrtpi, right);
  }
};

}  // namespace
}  // namespace elementwise::wide

namespace wide = elementwise::wide;

Array special::erfinv(const Array& y) { return wide::call<wide::Erfinv>(y); }
Array special::erfcinv(const Array& y) { return wide::call<wide::Erfcinv>(y); }
Array special::erfcx(const Array& x) { return wide::call<wide::Erfcx>(x); }

Array special::dawsn(const Array& x) {
  const auto f = [](const Array& own) {
    return 0.5 / wide::inv_sqrtpi * wide::faddeeva(own, wide::widen(0), {0, wide::imaginary_part});
  };
  return wide::widened("dawsn", f, x);
}

Array special::voigt_profile(const Array& x, const Array& sigma, const Array& gamma) {
  const auto f = [](const Array& place, const Array& normal, const Array& cauchy) {
    return wide::inv_sqrtpi * wide::apply<wide::Faddeeva>({place, cauchy, wide::sqrt2 * normal});
  };
  return wide::widened("voigt_profile", f, x, sigma, gamma);
}

// Below the real axis, w(z) = 2 exp(-z^2) - w(-z), and w(-z) is the conjugate of w(conj(z)).
Array special::wofz(const Array& z) {
  const Array x = wide::widen(real(z));
  const Array y = wide::widen(z.is_complex() ? imag(z) : 0);
  const Array is_below = y < 0;
  const Array height = where(is_below, -y, y);
  const Array re = wide::faddeeva(x, height, {0, wide::real_part});
  const Array im = wide::faddeeva(x, height, {0, wide::imaginary_part});
  if (!z.is_complex()) {
    return wide::joined_like(z, re, im);
  }
  const Array size = where(is_below, 2 * exp(where(is_below, (y - x) * (y + x), 0)), 0);
  const Array turn = 2 * x * y;
  return wide::joined_like(z, where(is_below, chain(size, cos(turn)) - re, re),
                           im - chain(size, sin(turn)));
}

}  // namespace pullback
