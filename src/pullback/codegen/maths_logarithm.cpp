// log, and the functions that are built on it.
#include <numbers>

#include "pullback/codegen/float_format.h"
#include "pullback/codegen/maths.h"
#include "pullback/codegen/maths_fits.h"

namespace pullback::detail::maths {
namespace {

// x = 2^k (1 + f), with k an integer and 1 + f between sqrt(1/2) and sqrt(2).
struct Reduction {
  Scalar k;
  Scalar f;
};

// For a positive normal x. The exponent becomes a float through its bits, since most CPUs cannot
// convert vectors of int64.
Reduction reduce_normal(Scalar x) {
  const auto bits_of = [x](double value) { return to_bits(scalar_like(value, x)); };
  const Scalar lowest = bits_of(std::numbers::sqrt2 / 2);
  const Scalar moved = to_bits(x) + (bits_of(1) - lowest);
  const Scalar exponent = (moved >> fraction_bits(x)) & (2 * exponent_bias(x) + 1);
  const Scalar fraction = moved & ((std::int64_t{1} << fraction_bits(x)) - 1);
  return {from_bits(exponent | bits_of(integer_shift(x))) - (integer_shift(x) + exponent_bias(x)),
          from_bits(fraction + lowest) - 1};
}

Reduction reduce(Scalar x) {
  const Scalar subnormal = x < smallest_normal(x);
  const auto [k, f] = reduce_normal(select(subnormal, x * 0x1p54, x));
  return {k - select(subnormal, scalar_like(54, x), 0), f};
}

// log(1 + f) = 2 atanh(s) with s = f / (2 + f). As 2 s = f - s f, only the smaller term rounds.
Scalar log_near_one(Scalar f) {
  const Scalar s = f / (2 + f);
  const Scalar square = s * s;
  return fma(s, fma(square, fits::log_tail(square), -f), f);
}

// The same series for a positive finite float64, to about 2^-63 of the result.
Extended extended_log(Scalar x) {
  constexpr double two_thirds = 2.0 / 3;
  constexpr double two_thirds_low = 0x1.5555555555555p-55;
  const auto [k, f] = reduce(x);
  const Scalar reciprocal = 1 / (2 + f);
  const Scalar s = f * reciprocal;
  const Scalar s_low = fma(-s, f, fma(s, -2, f)) * reciprocal;
  const auto [square, square_low] = exact_product(s, s);
  const auto [cube, cube_low] = exact_product(square, s);
  const auto [third, third_low] = exact_product(cube, scalar_like(two_thirds, x));

  Scalar small = fma(fma(square_low, s, cube_low), two_thirds, third_low);
  small = fma(s_low + s_low, fma(square, square, 1 + square), small);
  small = fma(cube, fma(square, fits::long_log_tail(square), two_thirds_low), small);
  const auto [first, first_low] = exact_sum(k * ln2_high(x), s + s);
  const auto [second, second_low] = exact_sum(first, third);
  return exact_sum(second, fma(k, ln2_low(x), first_low + second_low) + small);
}

// `value` where x is positive and finite, and elsewhere what every logarithm is.
Scalar with_special_values(Scalar x, Scalar value) {
  const Scalar not_positive = select(x == 0, scalar_like(-infinity, x), not_a_number);
  return select(x > 0, select(x == infinity, x, value), not_positive);
}

Scalar combine(Scalar k, Scalar log_of_rest) {
  return fma(k, ln2_high(k), fma(k, ln2_low(k), log_of_rest));
}

// Beyond this a square overflows.
double largest_root(Scalar x) { return by_dtype(x, 0x1p63, 0x1p511); }

// In float64, whose plain logarithm has the digits that a float32 power needs.
Scalar narrow_power(Scalar size, Scalar y) {
  const auto [k, f] = reduce_normal(convert(size, DType::float64));
  const Scalar exponent = convert(y, DType::float64) * combine(k, log_near_one(f));
  return convert(expand_exp(exponent).value, DType::float32);
}

Scalar wide_power(Scalar size, Scalar y) {
  constexpr double saturated = 800;
  const auto [log_high, log_low] = extended_log(size);
  const auto [high, low] = exact_product(y, log_high);
  return exp_of_extended({at_most(at_least(high, -saturated), saturated),
                          select(abs(high) < saturated, fma(y, log_low, low), 0)});
}

}  // namespace

Expansion expand_log(Scalar x) {
  const auto [k, f] = reduce(x);
  return {with_special_values(x, combine(k, log_near_one(f)))};
}

// What rounding 1 + x loses is put back to first order.
Expansion expand_log1p(Scalar x) {
  const Scalar sum = 1 + x;
  const auto [k, f] = reduce_normal(sum);
  const Scalar lost = (x - (sum - 1)) / sum;
  return {with_special_values(sum, copysign(combine(k, log_near_one(f) + lost), x))};
}

Expansion expand_log2(Scalar x) {
  const auto [k, f] = reduce(x);
  return {with_special_values(x, fma(log_near_one(f), std::numbers::log2e, k))};
}

// With extra precision, so that powers of ten give integers.
Expansion expand_log10(Scalar x) {
  constexpr double log10e = std::numbers::log10e;
  constexpr double log10e_low = 0x1.95355baaafad3p-57;
  if (x.dtype() == DType::float32) {
    return {convert(expand_log(convert(x, DType::float64)).value * log10e, DType::float32)};
  }
  const auto [high, low] = extended_log(x);
  return {with_special_values(x, fma(high, log10e, fma(high, log10e_low, low * log10e)))};
}

// asinh|x| = log(1 + |x| + x^2 / (1 + sqrt(1 + x^2))).
Expansion expand_asinh(Scalar x) {
  const Scalar excess = abs(x) + x * x / (1 + sqrt(fma(x, x, 1)));
  return {copysign(expand_log1p(excess).value, x), abs(x) > largest_root(x)};
}

// acosh(1 + t) = log(1 + t + sqrt(t^2 + 2 t)).
Expansion expand_acosh(Scalar x) {
  const Scalar t = x - 1;
  const Scalar value = expand_log1p(t + sqrt(fma(t, t, t + t))).value;
  return {select(x < 1, not_a_number, value), x > largest_root(x)};
}

// 2 atanh|x| = log(1 + 2 |x| / (1 - |x|)).
Expansion expand_atanh(Scalar x) {
  const Scalar size = abs(x);
  return {copysign(0.5 * expand_log1p((size + size) / (1 - size)).value, x)};
}

// exp(y log|x|), with the sign that a negative x and an integer y give. Powers of zero are common
// enough to stay in the vector.
Expansion expand_pow(Scalar x, Scalar y) {
  const Scalar size = abs(x);
  const Scalar power = x.dtype() == DType::float32 ? narrow_power(size, y) : wide_power(size, y);
  const Scalar of_zero = select(y < 0, infinity, convert(y == 0, x.dtype()));
  const Scalar magnitude = select(x == 0, of_zero, power);
  const Scalar whole = trunc(y) == y;
  const Scalar odd = whole & (2 * trunc(0.5 * y) != y);
  const Scalar value = select(odd, copysign(magnitude, x), magnitude);
  const Scalar finite = (size < infinity) & (abs(y) < infinity);
  return {select((x < 0) & (trunc(y) != y), not_a_number, value), !finite};
}

}  // namespace pullback::detail::maths
