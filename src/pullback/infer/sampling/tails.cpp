// A tail is followed in t: the coordinate itself if it is logarithmic, and otherwise the logarithm
// of the distance from the draw. Its mass is finite only if the density in t falls to zero.
#include "pullback/infer/sampling/tails.h"

#include <cmath>
#include <numeric>

#include "pullback/core/host_errors.h"

namespace pullback::infer::detail {
namespace {

// No chain crosses a valley this deep, and what a formula gives beyond it is often only rounding.
constexpr double lost_log_density = 30;
// Over the outer half of the range of t, a density that falls by less than this has not fallen off.
constexpr double least_log_fall = 0.5;
constexpr double first_distance = 4;  // In scales.
constexpr double least_range = 10;    // Of t.

// The chains never go where this is asked, so whatever fails there must not cost them their draws.
bool is_finite_at(const Density& density, Point& point) {
  try {
    return density.evaluate(point);
  } catch (const std::exception& error) {
    return pullback::detail::host::is_interrupt(error) ? throw : false;
  }
}

bool is_endless(const Density& density, const Point& draw, std::int64_t i, double scale,
                double sign) {
  const bool is_logarithmic = density.space().is_logarithmic(i);
  const double reach = density.space().log_reach();
  const double origin = is_logarithmic ? sign * draw.x[i] : std::log(scale);
  // Only a tail that is far from the bulk of the posterior says how it ends.
  const double inner = is_logarithmic ? reach / 2 : std::midpoint(origin, reach);
  if (!is_logarithmic && reach - origin < least_range) {
    return false;
  }
  Point point = draw;
  double level = 0;
  const auto holds_at = [&](double t) {
    point.x[i] = is_logarithmic ? sign * t : draw.x[i] + sign * std::exp(t);
    const bool is_finite = is_finite_at(density, point);
    level = point.log_density - draw.log_density + (is_logarithmic ? 0 : t - origin);
    return is_finite && level > -lost_log_density;
  };
  const double first = is_logarithmic ? first_distance * scale : std::log(first_distance);
  for (int k = 0; first > 0 && origin + std::ldexp(first, k) < inner; ++k) {
    if (!holds_at(origin + std::ldexp(first, k))) {
      return false;
    }
  }
  if (!holds_at(inner)) {
    return false;
  }
  const double inner_level = level;
  return holds_at(reach) && level > inner_level - least_log_fall;
}

}  // namespace

std::optional<std::string> endless_tail(const Density& density, const Point& draw, std::int64_t i,
                                        double scale) {
  if (!is_endless(density, draw, i, scale, 1) && !is_endless(density, draw, i, scale, -1)) {
    return std::nullopt;
  }
  const Space& space = density.space();
  return text("the posterior is improper: its density does not fall off in ",
              space.name(space.element_of(i)),
              ", as far as floating-point numbers reach. Give that parameter a proper prior, and "
              "see that `log_density` is not the negative of what it should be.",
              space.is_logarithmic(i) ? " If its prior is proper but so vague that the mass lies "
                                        "beyond those numbers, narrow it, or sample the logarithm."
                                      : "");
}

}  // namespace pullback::infer::detail
