// The derivatives of K in its order, from K_v(x) = the integral over t > 0 of
// exp(-x cosh t) cosh(v t). One in v brings down a factor t, and one in x a factor -cosh t, so the
// integrand never changes sign. It is even and entire, and the trapezoidal rule suits it.
#include "pullback/ops/special/bessel.h"
#include "pullback/ops/special/jet_loops.h"

namespace pullback {
namespace elementwise::wide {
namespace {

// A member's order is that in v. Its kind is twice that in x, plus 1 if K is scaled by exp(x).
class OrderSlope : public Rule {
 public:
  static constexpr auto name = "kv_in_order";
  static constexpr std::size_t arity = 2;
  static constexpr int highest_order = 12;
  static constexpr int kinds = 2 * (highest_order + 1);
  static constexpr Singularities singularities{.steep_operand = 0};

  explicit OrderSlope(Member member)
      : in_v_(member.order), in_x_(member.kind / 2), is_scaled_(member.kind % 2 == 1) {}

  static Array of(const Array& x, const Array& v, int in_v, int in_x, bool is_scaled) {
    if (std::max(in_v, in_x) > highest_order) {
      throw ValueError("special.kv has mixed derivatives up to order ", highest_order,
                       " in each of v and x only.");
    }
    return apply<OrderSlope>({x, v}, {in_v, 2 * in_x + (is_scaled ? 1 : 0)});
  }

  template <class T>
  [[nodiscard]] T value(T x, T order) const {
    const T v = abs(order);
    // The error is the integrand's Fourier transform at 2 pi / spacing, which is below 1e-18.
    const T sharpness = hypot(v + in_x_, x) + in_v_;
    const T spacing = 2 * pi / sqrt(sharpness + 8) / std::sqrt(100 + 8 * (in_v_ + 2 * in_x_));
    const T peak = rint(asinh(at_most((v + in_x_) / x, 1e308)) / spacing);
    const T half_sinh = sinh(0.5 * peak * spacing);
    const T height = v * peak * spacing - x * half_sinh * half_sinh * 2 - (is_scaled_ ? 0 * v : x);

    const auto is_inside = (x > 0) & (x < infinity);
    const T sum = integral(is_inside & (abs(height) < 1400), v, x, spacing, peak);
    const T root = exp(0.5 * height);
    const T beyond = select((x == 0) | (height > 0), constant_like(x, infinity), 0);
    const T size = select(is_inside & (abs(height) < 1400), sum * root * root, beyond);
    const T odd = select(order == 0, 0, copysign(size, order));
    return select((x >= 0) & (v < infinity), minus_one_to(in_x_) * (in_v_ % 2 == 1 ? odd : size),
                  not_a_number);
  }

  [[nodiscard]] Factors partial(const Arrays& x, const Array& /*y*/, std::size_t index) const {
    return of(x[0], x[1], in_v_ + (index == 1 ? 1 : 0), in_x_ + (index == 0 ? 1 : 0), is_scaled_);
  }

 private:
  // Over its exponential at the node `peak`. It goes up from there, and then down, while the terms
  // count. That is about 30 nodes, and 5 more for each factor e by which x is below 1 if v is
  // small.
  template <class T>
  [[nodiscard]] T integral(auto needed, T v, T x, T spacing, T peak) const {
    using J = Jet<T, 1>;
    const T middle = 0.5 * peak * spacing;
    const T pull = x * sinh(middle) * cosh(middle) * 2;
    const T bend = sqrt(x) * exp(-middle) * std::sqrt(0.5);
    const auto step = [this](auto& state, auto& given, T /*n*/) {
      const auto& [own_v, own_spacing, own_peak, own_pull, own_bend] = given;
      const T offset = state[1].value();
      const T d = offset * own_spacing.value();
      const T node = own_peak.value() + offset;
      // x (cosh t - cosh(t - d)) = pull expm1(d) + (2 bend sinh(d / 2))^2.
      const T s = 2 * sinh(0.5 * d);
      const T root = 0.5 * abs(s) + sqrt(1 + 0.25 * s * s);
      const T bent = own_bend.value() * s;
      const T exponent = own_v.value() * d - bent * bent -
                         chain(own_pull.value(), s * select(d > 0, root, 1 / root));
      const T term = exp(exponent) * weight(own_v.value(), node * own_spacing.value());
      state[0] = state[0] + select(node == 0, 0.5 * term, term);
      const auto counts = (term >= 1e-18 * state[0].value()) & (exponent > -750);
      const T next = select(offset < 0, offset - 1, select(counts, offset + 1, -1));
      state[1] = state[1].like(next);
      return (own_peak.value() + next >= 0) & (counts | (offset >= 0));
    };
    const J zero(Powers::none(), constant_like(x, 0));
    const std::array given{zero.like(v), zero.like(spacing), zero.like(peak), zero.like(pull),
                           zero.like(bend)};
    constexpr int most_nodes = 10'000;
    return repeat(needed, most_nodes, std::array{zero, zero}, given, step).value() * spacing;
  }

  // What multiplies exp(v t - x cosh t), but for its sign.
  template <class T>
  [[nodiscard]] T weight(T v, T t) const {
    T product = 0.5 * (in_v_ % 2 == 1 ? -expm1(-2 * v * t) : 1 + exp(-2 * v * t));
    for (int k = 0; k < in_v_; ++k) {
      product = product * t;
    }
    if (in_x_ > 0) {
      const T half_sinh = sinh(0.5 * t);
      for (int k = 0; k < in_x_; ++k) {
        product = product * (2 * half_sinh * half_sinh + (is_scaled_ ? 0 : 1));
      }
    }
    return product;
  }

  int in_v_;
  int in_x_;
  bool is_scaled_;
};

}  // namespace
}  // namespace elementwise::wide

Array detail::bessel_k_order_slope(Bessel kind, const Array& v, const Array& x, int in_x) {
  return elementwise::wide::OrderSlope::of(x, v, 1, in_x, kind == Bessel::scaled_k);
}

}  // namespace pullback
