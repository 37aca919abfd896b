// Lambert's W, on every branch.
#include "pullback/graph/continuity.h"
#include "pullback/ops/special/complex_value.h"

namespace pullback {
namespace elementwise::wide {
namespace {

template <class T>
Complex<T> logarithm(const Complex<T>& z) {
  return {log(hypot(z.re, z.im)), atan2(z.im, z.re)};
}

// For z in the upper half plane, whose size is known.
template <class T>
Complex<T> square_root(const Complex<T>& z, T size) {
  const T larger = sqrt(0.5 * size + 0.5 * abs(z.re));
  const T smaller = 0.5 * z.im / larger;
  return {select(z.re < 0, smaller, larger), select(z.re < 0, larger, smaller)};
}

// One part of W_k(x + i y). Three steps of the fourth order follow a rough guess.
class Lambert : public Rule {
 public:
  static constexpr auto name = "lambertw";
  static constexpr std::size_t arity = 3;
  static constexpr int kinds = 2;

  // The series at the branch point, in p = sqrt(2 (e z + 1)), from (p^2 / 2 - 1) (1 + W) W' = p W.
  explicit Lambert(Member member) : part_(member.kind) {
    Coefficients squares{2, -1};
    for (int k = 2; k < 22; ++k) {
      double square = 0;
      for (int j = 2; j < k; ++j) {
        square += series_[j] * series_[k + 1 - j];
      }
      squares.push_back(square);
      series_.push_back((k - 1.0) / (k + 1) * (series_[k - 2] / 2 + squares[k - 2] / 4) -
                        square / 2 - series_[k - 1] / (k + 1));
    }
  }

  // W_k(conj(z)) = conj(W_-k(z)).
  template <class T>
  [[nodiscard]] T value(T x, T y, T k) const {
    const T side = copysign(constant_like(y, 1), y);
    const Complex<T> w = upper(Complex<T>{x, abs(y)}, side * k);
    return part_ == real_part ? w.re : side * w.im;
  }

  // W' = W / (z (1 + W)), where W / z = exp(-W) is smooth at the principal branch's zero.
  [[nodiscard]] Factors partial(const Arrays& x, const Array& y, std::size_t index) const {
    if (index == 2) {
      return {};
    }
    const Array other = apply<Lambert>({x[0], x[1], x[2]}, {0, 1 - part_});
    const Array w = part_ == real_part ? make_complex(y, other) : make_complex(other, y);
    const Array is_small = abs(real(w)) + abs(imag(w)) < 1;
    const Array z = make_complex(where(is_small, 1, x[0]), x[1]);
    const Array slope = where(is_small, exp(-where(is_small, w, 0)), w / z) / (1 + w);
    if (index == 0) {
      return part_ == real_part ? real(slope) : imag(slope);
    }
    return part_ == real_part ? -imag(slope) : real(slope);
  }

 private:
  template <class T>
  [[nodiscard]] Complex<T> upper(const Complex<T>& z, T k) const {
    constexpr double inverse_e_high = 0.36787944117144233;
    constexpr double inverse_e_low = -1.2428753672788363e-17;
    const auto is_principal = k == 0;
    const auto meets_branch_point = is_principal | (k == -1);
    const T size = hypot(z.re, z.im);
    const Complex<T> log_z{log(size), atan2(z.im, z.re) + 2 * pi * k};
    const Complex<T> shifted = z.plus(inverse_e_high).plus(inverse_e_low);
    const T distance = hypot(shifted.re, shifted.im);
    const double scale = std::sqrt(2 * std::numbers::e);
    const Complex<T> p =
        square_root(shifted, distance).times(select(is_principal, constant_like(k, scale), -scale));

    const auto elsewhere = [&] {
      const Complex<T> inner = logarithm(select(is_principal, p.times(0.5).plus(1), log_z));
      return select(is_principal, inner.times(2).plus(-1), log_z - inner);
    };
    Complex<T> guess = branch(
        meets_branch_point & (distance < 0.25), [&] { return complex_polynomial(series_, p); },
        elsewhere);
    guess = select(is_principal & (size < 0.25), z / z.plus(1), guess);

    // Next to the branch point a step would only add the rounding of its residual.
    const auto is_exact =
        (meets_branch_point & (distance < 0.012)) | (is_principal & (size < 1e-9));
    const auto refined = [&] {
      return refine(guess, z, size, log_z.re, is_principal & (size < 1));
    };
    Complex<T> w = branch(is_exact, [&] { return guess; }, refined);
    const auto is_real = (z.im == 0) & (shifted.re > 0) & (is_principal | ((k == -1) & (z.re < 0)));
    w.im = select(is_real, 0, w.im);
    w = select((size == 0) & (k != 0), Complex<T>{log_z.re, z.im}, w);
    return select(size == infinity, log_z, w);
  }

  // Fritsch's iteration on r = log(z / w) - w, less whole turns, so no cut disturbs it. If w
  // `follows` z to 0, their ratio is taken before the logarithm.
  template <class T>
  static Complex<T> refine(Complex<T> w, const Complex<T>& z, T size, T log_size, auto follows) {
    const Complex<T> direction{z.re / size, z.im / size};
    for (int step = 0; step < 3; ++step) {
      const Complex<T> between = direction * w.conjugate();
      const T turn = atan2(between.im, between.re) - w.im;
      const T growth = log(select(follows, size, 1) / hypot(w.re, w.im));
      const Complex<T> r{(select(follows, 0, log_size) - w.re) + growth,
                         turn - 2 * pi * rint(0.5 / pi * turn)};
      const Complex<T> next = w.plus(1);
      const Complex<T> q = next * (next + r.times(2.0 / 3));
      w = w + w * ((r * (q - r.times(0.5))) / (next * (q - r)));
    }
    return w;
  }

  int part_;
  Coefficients series_{-1, 1};
};

class LambertOp final : public WideOp<Lambert>, public pullback::detail::HasCuts {
 public:
  using WideOp::WideOp;
};

}  // namespace
}  // namespace elementwise::wide

Array special::lambertw(const Array& z, const Array& k) {
  namespace wide = elementwise::wide;
  const Array x = wide::widen(real(z));
  const Array y = wide::widen(z.is_complex() ? imag(z) : 0);
  const Array branch = wide::widen(astype(k, DType::int64));
  const auto part = [&](int kind) {
    return wide::apply<wide::Lambert, wide::LambertOp>({x, y, branch}, {0, kind});
  };
  return wide::joined_like(z, part(wide::real_part), part(wide::imaginary_part));
}

}  // namespace pullback
