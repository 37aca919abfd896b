// A quotient of differences loses digits as its points draw together. There the divided difference
// is better found as the mean of f^(k) / k! over the simplex of its points (Hermite and Genocchi),
// which in turn is poor for points far apart, or on two sides of a jump. So both are found, and the
// mean is taken where the quotient cannot tell against it.
#include "pullback/linalg/divided_differences.h"

#include <cmath>

#include "pullback/linalg/norm.h"

namespace pullback::linalg::detail {
namespace {

// f^(order)(x) / order!
Array taylor_coefficient(Elementwise f, const Array& x, int order) {
  if (order == 0) {
    return f(x);
  }
  const auto lower = [&](const Arrays& y) {
    return Arrays{taylor_coefficient(f, y[0], order - 1)};
  };
  return jvp(lower, {x}, {full(x.shape(), 1.0 / order, x.dtype())}).tangents[0];
}

// For each tuple of indices, its points in ascending order.
Arrays sorted_points(const Array& w, int order) {
  Arrays points;
  for (int position = 0; position <= order; ++position) {
    Array spread = w;
    for (int axis = 0; axis < order; ++axis) {
      spread = expand_dims(spread, axis < position ? w.rank() - 1 : -1);
    }
    points.push_back(spread);
    // Two points give the same in either order.
    for (int i = position; i > 0 && order > 1; --i) {
      const Array lower = minimum(points[i - 1], points[i]);
      points[i] = maximum(points[i - 1], points[i]);
      points[i - 1] = lower;
    }
  }
  return points;
}

struct Estimate {
  Array value;
  // A bound on its rounding error.
  Array noise;
};

// The divided difference of `points`, from those without the last point and without the first.
// `radius` is the largest magnitude of any point of the matrix.
Estimate combine(Elementwise f, const Arrays& points, const Array& radius, const Estimate& early,
                 const Estimate& late) {
  const int order = static_cast<int>(points.size()) - 1;
  const double rounding = epsilon(points[0].dtype());
  Array total;
  Array at_corners;
  for (const Array& point : points) {
    total = add_tangents(total, point);
    at_corners = add_tangents(at_corners, taylor_coefficient(f, point, order));
  }
  // The rule of the corners and the centre. For two points it is Simpson's.
  const Array at_centre = taylor_coefficient(f, total / (order + 1), order);
  const Array curvature = at_corners / (order + 1) - at_centre;
  const Array mean = at_centre + where(isnan(curvature), 0.0, curvature) / (order + 2);

  const Array gap = points.back() - points.front();
  const Array rise = late.value - early.value;
  const Array scale = maximum(maximum(abs(points.front()), abs(points.back())), 1);
  const Array noise = early.noise + late.noise;
  const auto size = [](const Array& x) { return abs(stop_gradient(x)); };
  const Array mismatch = size(rise - mean * gap);
  // If f cancels inside, as exp(x) - 1 does, its values are noisier than they look.
  const Array has_converged = size(curvature) <= std::sqrt(rounding) * size(mean);
  const Array hidden_noise =
      where(has_converged, 64 * rounding * size(mean) * maximum(radius, 1), 0.0);
  // Whatever their units, points are near if the quotient would lose a third of its digits.
  const Array has_cancelled =
      has_converged & (mean != 0) &
      (std::pow(rounding, 2.0 / 3) * size(rise) < noise + hidden_noise / 64);
  const Array is_near = has_cancelled | (abs(gap) <= std::pow(rounding, 1.0 / 7) * scale);
  const Array takes_mean = (gap == 0) | (is_near & (mismatch <= noise + hidden_noise));

  const Array divisor = where(takes_mean, 1.0, gap);
  const Array value = where(takes_mean, mean, rise / divisor);
  const Array quotient_noise = chain(noise, 1.0 / abs(gap));
  const Array is_sharper = takes_mean & ~(quotient_noise < size(curvature));
  return {value, 2 * rounding * size(value) + where(is_sharper, size(curvature), quotient_noise)};
}

}  // namespace

Array divided_differences(Elementwise f, const Array& w, int order) {
  const Arrays points = sorted_points(w, order);
  Array radius = vector_norm(stop_gradient(w), {.axis = Axes{-1}, .ord = small::infinity});
  for (int axis = 0; axis <= order; ++axis) {
    radius = expand_dims(radius, -1);
  }
  std::vector<Estimate> table;
  for (const Array& point : points) {
    const Array value = f(point);
    table.push_back({value, 2 * epsilon(w.dtype()) * abs(stop_gradient(value))});
  }
  for (int level = 1; level <= order; ++level) {
    for (int first = 0; first + level <= order; ++first) {
      const Arrays some(points.begin() + first, points.begin() + first + level + 1);
      table[first] = combine(f, some, radius, table[first], table[first + 1]);
    }
  }
  return table[0].value;
}

}  // namespace pullback::linalg::detail
