// The circular functions and their inverses.
#include <array>
#include <numbers>

#include "pullback/codegen/float_format.h"
#include "pullback/codegen/maths.h"
#include "pullback/codegen/maths_fits.h"

namespace pullback::detail::maths {
namespace {

// pi / 2 as a sum of three numbers of the dtype of `x`.
std::array<double, 3> half_pi(Scalar x) {
  return by_dtype(x, std::array{0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50},
                  std::array{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110});
}

// turns pi / 2 + angle.
Scalar add_quarter_turns(Scalar turns, Scalar angle) {
  const std::array<double, 3> parts = half_pi(angle);
  return fma(turns, parts[0], fma(turns, parts[1], angle));
}

// |x| = k pi / 2 + r, with k an integer and |r| <= pi / 4 (Cody and Waite). Equal steps are merged,
// so the sine and the cosine of one angle share all of this.
struct Quadrant {
  explicit Quadrant(Scalar x) : rare(abs(x) > by_dtype(x, 0x1p17, 0x1p30)) {
    const Scalar shifted = fma(abs(x), 2 * std::numbers::inv_pi, integer_shift(x));
    Scalar r = abs(x);
    for (const double part : half_pi(x)) {
      r = fma(shifted - integer_shift(x), -part, r);
    }
    const Scalar square = r * r;
    sin_r = fma(r * square, fits::sin_tail(square), r);
    cos_r = fma(square * square, fits::cos_tail(square), fma(square, -0.5, 1));
    const int sign_bit = by_dtype(x, 31, 63);
    odd = to_bits(shifted) << sign_bit;
    second_half = to_bits(shifted) << (sign_bit - 1);
  }

  Scalar rare;  // Three parts of pi / 2 are too few for the angles nearest to its multiples.
  Scalar sin_r;
  Scalar cos_r;
  Scalar odd;          // Bit 0 of k, as the sign bit of an integer.
  Scalar second_half;  // Bit 1.
};

// `x`, negated where the integer `sign` is negative.
Scalar flip_sign(Scalar x, Scalar sign) {
  return from_bits(to_bits(x) ^ (sign & to_bits(scalar_like(-0.0, x))));
}

// The angle of the point (run, rise), both at least zero, as turns pi / 2 + rest with
// |rest| <= pi / 8. Turning the point by 0, 1/2 or 1 quarter turns takes no division.
struct Angle {
  Angle(Scalar rise, Scalar run) {
    constexpr double tan_eighth = std::numbers::sqrt2 - 1;
    const Scalar shallow = rise <= tan_eighth * run;
    const Scalar steep = run < tan_eighth * rise;
    const Scalar t = select(shallow, rise, select(steep, -run, rise - run)) /
                     select(shallow, run, select(steep, rise, rise + run));
    turns = select(shallow, 0, select(steep, 1, scalar_like(0.5, t)));
    rest = fma(t * (t * t), fits::atan_tail(t * t), t);
  }

  Scalar turns;
  Scalar rest;
};

// asin|x| for |x| <= 1/2, and beyond that acos|x| / 2 = asin(sqrt((1 - |x|) / 2)).
Scalar reduced_asin(Scalar x) {
  const Scalar far = abs(x) > 0.5;
  const Scalar square = select(far, fma(abs(x), -0.5, 0.5), x * x);
  const Scalar s = select(far, sqrt(square), abs(x));
  return fma(s * square, fits::asin_tail(square), s);
}

}  // namespace

Expansion expand_sin(Scalar x) {
  const Quadrant q(x);
  return {flip_sign(select(q.odd < 0, q.cos_r, q.sin_r), q.second_half ^ to_bits(x)), q.rare};
}

Expansion expand_cos(Scalar x) {
  const Quadrant q(x);
  return {flip_sign(select(q.odd < 0, q.sin_r, q.cos_r), q.second_half ^ q.odd), q.rare};
}

Expansion expand_tan(Scalar x) {
  const Quadrant q(x);
  const Scalar ratio = select(q.odd < 0, q.cos_r, q.sin_r) / select(q.odd < 0, q.sin_r, q.cos_r);
  return {flip_sign(ratio, q.odd ^ to_bits(x)), q.rare};
}

Expansion expand_asin(Scalar x) {
  const Scalar angle = reduced_asin(x);
  const Scalar far = add_quarter_turns(scalar_like(1, x), -2 * angle);
  return {copysign(select(abs(x) > 0.5, far, angle), x)};
}

Expansion expand_acos(Scalar x) {
  const Scalar angle = copysign(reduced_asin(x), x);
  const Scalar far = abs(x) > 0.5;
  const Scalar turns = select(far, select(x < 0, scalar_like(2, x), 0), 1);
  return {add_quarter_turns(turns, select(far, angle + angle, -angle))};
}

Expansion expand_atan(Scalar x) {
  const Angle angle(abs(x), scalar_like(1, x));
  return {copysign(add_quarter_turns(angle.turns, angle.rest), x)};
}

// Rare at the origin, and where a sum or a product of the coordinates leaves the normal range.
Expansion expand_atan2(Scalar y, Scalar x) {
  const Angle angle(abs(y), abs(x));
  const Scalar value = add_quarter_turns(select(x < 0, 2 - angle.turns, angle.turns),
                                         select(x < 0, -angle.rest, angle.rest));
  const Scalar size = abs(x) + abs(y);
  const Scalar usual = (size >= 8 * smallest_normal(x)) & (size < infinity);
  return {copysign(value, y), !usual};
}

}  // namespace pullback::detail::maths
