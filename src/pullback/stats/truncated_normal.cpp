// The normal distribution on an interval, which may be narrow or far out in a tail.
#include "pullback/stats/family.h"

namespace pullback::stats {
namespace detail {
namespace {

// The integral of exp(-t^2 / 2) over an interval is exp(log_width - anchor^2 / 2). The anchor is a
// point of the interval near its densest, so large squares cancel before they are formed.
struct Mass {
  Array anchor;
  Array log_width;
};

// (y^2 - x^2) / 2.
Array drop(const Array& x, const Array& y) { return 0.5 * (y - x) * (y + x); }

// Around the middle m, the integral is 2 h exp(-m^2 / 2) times the sum of He_2k(m) h^2k / (2k +
// 1)!, in Hermite's polynomials. While h (|m| + 1) < 0.02 the fifth term is below 1e-17.
Array narrow_log_width(const Array& middle, const Array& half) {
  const Array h = square(half);
  const Array u = square(middle * half);
  const Array second = u - h;
  const Array fourth = u * (u - 6 * h) + 3 * square(h);
  const Array sixth = u * (u * (u - 15 * h) + 45 * square(h)) - 15 * h * square(h);
  return log(2 * half) + log1p(second / 6 + fourth / 120 + sixth / 5040);
}

Mass mass_between(const Array& a, const Array& b) {
  // Mirrored to lean to the right. An infinite end becomes one at which the density underflows.
  const Array mirrors = a < -b;
  const Array near_end = where(mirrors, -b, a);
  const Array far_end = where(mirrors, -a, b);
  const Array is_aside = near_end > 0;
  const Array low = where(near_end == -infinity, -40, near_end);
  const Array high = where(far_end == infinity, where(is_aside, 2 * low + 40, 40), far_end);
  const Array half = 0.5 * (high - low);
  const Array middle = low + half;

  const auto aside = [&] {
    return special::erfcx(root_half * low) -
           exp(-drop(low, high)) * special::erfcx(root_half * high);
  };
  const auto across = [&] { return erf(root_half * high) - erf(root_half * low); };
  const auto wide = [&] { return log(0.5 * choose(is_aside, aside, across)) + log_root_two_pi; };
  const Array anchor = where(near_end <= 0, 0, low);  // NaN stays NaN.
  const auto narrow = [&] {
    // `middle` is rounded, which matters far out.
    const Array offset = (low - anchor) + half;
    return narrow_log_width(middle, half) - offset * (anchor + 0.5 * offset);
  };
  return {where(mirrors, -anchor, anchor), choose(half * (middle + 1) < 0.02, narrow, wide)};
}

Arrays checked_limits(const Arrays& shapes) {
  const Array valid = shapes[0] < shapes[1];
  return {only_where(valid, shapes[0]), only_where(valid, shapes[1])};
}

Array density(const Point& at) {
  const auto [anchor, log_width] = mass_between(at.shapes[0], at.shapes[1]);
  return -(log_width + log(at.scale)) - drop(anchor, at.z);
}

Array tail(const Point& at, Side side) {
  const Mass whole = mass_between(at.shapes[0], at.shapes[1]);
  const auto log_share = [&](const Mass& part) {
    return (part.log_width - whole.log_width) - drop(whole.anchor, part.anchor);
  };
  const Array lower = log_share(mass_between(at.shapes[0], at.z));
  const Array upper = log_share(mass_between(at.z, at.shapes[1]));
  return by_smaller_tail(
      lower < upper, side, [&] { return Array(lower); }, [&] { return Array(upper); });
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
