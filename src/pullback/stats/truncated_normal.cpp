// The normal distribution on an interval, which may be narrow or far out in a tail.
#include "pullback/stats/family.h"

namespace pullback::stats {
namespace detail {
namespace {

constexpr double root_half_pi = 1.2533141373155003;

// The integral of exp(-t^2 / 2) over an interval is width exp(-anchor^2 / 2). The anchor is the
// interval's densest point, so large squares cancel before they are formed.
struct Mass {
  Array anchor;
  Array width;
};

// (y^2 - x^2) / 2.
Array drop(const Array& x, const Array& y) { return 0.5 * (y - x) * (y + x); }

// Within h of m, the integral is 2 h exp(-m^2 / 2) times the sum of He_2k(m) h^2k / (2k + 1)!, in
// Hermite's polynomials. While h (|m| + 1) < 0.02 the fifth term is below 1e-17.
Array narrow_series(const Array& middle, const Array& half) {
  const Array h = square(half);
  const Array u = square(middle * half);
  const Array fourth = u * (u - 6 * h) + 3 * square(h);
  const Array sixth = u * (u * (u - 15 * h) + 45 * square(h)) - 15 * h * square(h);
  return 1 + (1.0 / 6 * (u - h) + 1.0 / 120 * fourth + 1.0 / 5040 * sixth);
}

// The interval from `end` to infinity, which is the commonest and much cheaper.
Mass mass_above(const Array& end) {
  const Array anchor = where(end <= 0, 0, end);
  const Array scaled = root_half * end;
  return {anchor, root_half_pi * choose(
                                     end > 0, [&] { return special::erfcx(scaled); },
                                     [&] { return erfc(scaled); })};
}

Mass mass_between(const Array& a, const Array& b) {
  if (is_known(b == infinity, true)) {
    return mass_above(a);
  }
  if (is_known(a == -infinity, true)) {
    const auto [anchor, width] = mass_above(-b);
    return {-anchor, width};
  }
  // Mirrored to lean to the right. An infinite end becomes one at which the density underflows.
  const Array mirrors = a < -b;
  const Array near_end = where(mirrors, -b, a);
  const Array far_end = where(mirrors, -a, b);
  const Array is_aside = near_end > 0;
  const Array anchor = where(near_end <= 0, 0, near_end);
  const Array low = where(near_end == -infinity, -40, near_end);
  const Array high = where(far_end == infinity, 2 * anchor + 40, far_end);
  const Array half = 0.5 * (high - low);
  const Array middle = low + half;

  const auto aside = [&] {
    return special::erfcx(root_half * low) -
           exp(-drop(low, high)) * special::erfcx(root_half * high);
  };
  const auto across = [&] { return erf(root_half * high) - erf(root_half * low); };
  const auto wide = [&] { return root_half_pi * choose(is_aside, aside, across); };
  const auto narrow = [&] {
    // `middle` is rounded, which matters far out.
    const Array offset = (low - anchor) + half;
    return 2 * half * narrow_series(middle, half) * exp(-offset * (anchor + 0.5 * offset));
  };
  return {where(mirrors, -anchor, anchor), choose(half * (middle + 1) < 0.02, narrow, wide)};
}

Mass whole_mass(const Point& at) {
  const auto [anchor, width] = mass_between(at.shapes[0], at.shapes[1]);
  return {anchor, only_where(~isnan(at.scale), width)};
}

// An infinite limit that is known stays so, and the other limit then carries the NaN.
Arrays checked_limits(const Arrays& shapes) {
  const Array valid = shapes[0] < shapes[1];
  const auto checked = [&](const Array& limit, double open) {
    return !limit.is_traced() && is_known(limit == open, true) ? limit : only_where(valid, limit);
  };
  return {checked(shapes[0], -infinity), checked(shapes[1], infinity)};
}

Array density(const Point& at) {
  const auto [anchor, width] = whole_mass(at);
  return -(log(width) + log(at.scale)) - drop(anchor, at.z);
}

Array tail(const Point& at, Side side) {
  const Mass whole = whole_mass(at);
  const Mass below = mass_between(at.shapes[0], at.z);
  const Mass above = mass_between(at.z, at.shapes[1]);
  const Mass& own = side == Side::lower ? below : above;
  const Mass& other = side == Side::lower ? above : below;
  const Array rest = other.width / whole.width * exp(-drop(whole.anchor, other.anchor));
  return choose(
      rest < 0.5, [&] { return log1p(-rest); },
      [&] { return log(own.width / whole.width) - drop(whole.anchor, own.anchor); });
}

constexpr Family family{
    .name = "truncnorm",
    .support = [](const Arrays& shapes) { return Support{shapes[0], shapes[1]}; },
    .checked = checked_limits,
    .log_density = density,
    .log_tail = tail,
    .reaches_infinity = true};

}  // namespace
}  // namespace detail

Continuous truncnorm(const Array& a, const Array& b, const Array& loc, const Array& scale) {
  return {detail::family, {a, b}, loc, scale};
}

}  // namespace pullback::stats
