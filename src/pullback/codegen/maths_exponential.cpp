// exp, and the functions that are built on it.
#include <numbers>

#include "pullback/codegen/float_format.h"
#include "pullback/codegen/maths.h"
#include "pullback/codegen/maths_fits.h"

namespace pullback::detail::maths {
namespace {

// x = k log(2) + high + low, with k an integer and |high + low| <= log(2) / 2.
class Reduction {
 public:
  // The low bits of `biased_` hold k + bias.
  Reduction(Scalar x, int bias)
      : biased_(fma(x, std::numbers::log2e, integer_shift(x) + bias)),
        k_(biased_ - (integer_shift(x) + bias)),
        high_(fma(k_, -ln2_high(x), x)) {}

  [[nodiscard]] Extended rest(Scalar x_low) const {
    return exact_sum(high_, fma(k_, -ln2_low(k_), x_low));
  }

  // exp(high + low) - 1.
  [[nodiscard]] Scalar expm1_of_rest() const {
    const Scalar r = fma(k_, -ln2_low(k_), high_);
    return fma(r * r, fits::exp_tail(r), r);
  }

  // 2^(k + bias - exponent_bias), which must be normal.
  [[nodiscard]] Scalar power() const { return from_bits(to_bits(biased_) << fraction_bits(k_)); }

  // 2^k, for twice the exponent's bias, or 2^-60 if that is more.
  [[nodiscard]] Scalar bounded_power() const {
    const Scalar biased =
        at_least(biased_ - exponent_bias(k_), integer_shift(k_) + exponent_bias(k_) - 60);
    return from_bits(to_bits(biased) << fraction_bits(k_));
  }

  // y 2^k, for twice the exponent's bias. Two factors reach overflow and the subnormal numbers.
  [[nodiscard]] Scalar scale(Scalar y) const {
    const Scalar whole = to_bits(biased_);
    const Scalar half = whole >> 1;
    return y * from_bits(half << fraction_bits(y)) * from_bits((whole - half) << fraction_bits(y));
  }

 private:
  Scalar biased_;
  Scalar k_;
  Scalar high_;
};

// Below this, exp(x) and its reciprocal are normal.
double moderate_limit(Scalar x) { return by_dtype(x, 86.0, 707.0); }

// exp(x) - 1 = 2^k (exp(r) - 1) + (2^k - 1), for moderate x.
Scalar moderate_expm1(Scalar x) {
  const Reduction reduction(x, exponent_bias(x));
  const Scalar power = reduction.power();
  return fma(power, reduction.expm1_of_rest(), power - 1);
}

// Where exp(x) is 0, the argument is moved to make both factors of 2^k zero. A product that
// underflows instead doubled the time, and most of a Gaussian kernel matrix can be there.
Reduction reduce_any(Scalar x) {
  const double saturated = by_dtype(x, 105.0, 746.0);
  const int bias = 2 * exponent_bias(x);
  return {select(x < -saturated, -bias * std::numbers::ln2, at_most(x, saturated)), bias};
}

}  // namespace

Scalar exp_of_extended(Extended x) {
  const Reduction reduction(x.high, 2 * exponent_bias(x.high));
  const auto [r, r_low] = reduction.rest(x.low);
  const auto [sum, sum_low] = exact_sum(scalar_like(1, r), r);
  return reduction.scale(sum + fma(r * r, fits::exp_tail(r), fma(r_low, sum, sum_low)));
}

Expansion expand_exp(Scalar x) {
  const Reduction reduction = reduce_any(x);
  return {reduction.scale(1 + reduction.expm1_of_rest())};
}

Expansion expand_expm1(Scalar x) {
  return {copysign(moderate_expm1(at_least(x, -40)), x), x > moderate_limit(x)};
}

// With q = exp(|x|) - 1, which keeps the digits near zero: 2 sinh|x| = q + q / (q + 1).
Expansion expand_sinh(Scalar x) {
  const Scalar q = moderate_expm1(abs(x));
  return {copysign(0.5 * (q + q / (q + 1)), x), abs(x) > moderate_limit(x)};
}

Expansion expand_cosh(Scalar x) {
  const Scalar growth = moderate_expm1(abs(x)) + 1;
  return {fma(growth, 0.5, 0.5 / growth), abs(x) > moderate_limit(x)};
}

// With q = exp(-2 |x|) - 1: tanh|x| = -q / (q + 2). The slope of tanh needs exp(-2 |x|), so a
// kernel that has both shares most of these steps.
Expansion expand_tanh(Scalar x) {
  const Reduction reduction = reduce_any(-2 * abs(x));
  const Scalar power = reduction.bounded_power();
  const Scalar q = fma(power, reduction.expm1_of_rest(), power - 1);
  return {copysign(q / (q + 2), x)};
}

}  // namespace pullback::detail::maths
