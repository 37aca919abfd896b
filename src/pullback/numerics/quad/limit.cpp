#include "pullback/numerics/quad/limit.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace pullback::detail::quadrature {
namespace {

// The elements at distances that halve.
using Approach = std::vector<std::vector<double>>;

// The last steps must be within the tolerance, and have shrunk to it by degrees. A difference that
// cancels, as in (1 - cos(x)) / x^2, ends in a constant too, but gets there by a leap.
bool settles(const Approach& approach, std::size_t element, const Tolerances& tolerances) {
  constexpr std::size_t fewest_steps = 4;
  constexpr double leap = 100;
  double largest = 0;
  for (const std::vector<double>& values : approach) {
    largest = std::max(largest, std::abs(values[element]));
  }
  const double last = approach.back()[element];
  const double relative =
      std::max(tolerances.relative, 50 * std::numeric_limits<double>::epsilon());
  const double allowed =
      std::max(relative * std::abs(last), std::min(tolerances.absolute, relative * largest));
  for (std::size_t back = 1; back < approach.size(); ++back) {
    const double distance = std::abs(approach[approach.size() - 1 - back][element] - last);
    if (distance > allowed) {
      return back > fewest_steps && distance <= leap * allowed;
    }
  }
  return approach.size() > fewest_steps;
}

}  // namespace

std::optional<std::vector<double>> limit_at(double x, FunctionRef<std::vector<double>(double)> f,
                                            const Tolerances& tolerances) {
  // Doubles are dense around zero, where the integrand's scale is not known either.
  const double farthest = x == 0 ? 0x1p60 : std::abs(x);
  const int halvings = x == 0 ? 200 : 48;
  for (const double side : {1.0, -1.0}) {
    Approach approach;
    for (int k = 0; k <= halvings; ++k) {
      try {
        approach.push_back(f(x + side * std::ldexp(farthest, -k)));
      } catch (const SolveError&) {
        approach.clear();
      }
    }
    bool has_settled = !approach.empty();
    for (std::size_t element = 0; has_settled && element < approach.back().size(); ++element) {
      has_settled = settles(approach, element, tolerances);
    }
    if (has_settled) {
      return approach.back();
    }
  }
  return std::nullopt;
}

}  // namespace pullback::detail::quadrature
