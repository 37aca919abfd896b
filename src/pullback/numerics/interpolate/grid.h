// Interpolation on a rectangular grid, as SciPy has it. It is differentiable in all its arrays.
#pragma once

#include <limits>
#include <vector>

#include "pullback/numerics/interpolate/tables.h"

namespace pullback::interpolate {

// `slinear`, `cubic` and `quintic` are products of not-a-knot splines. `nearest` rounds a half
// down.
enum class GridMethod : std::uint8_t { linear, nearest, slinear, cubic, quintic, pchip };

struct GridOptions {
  GridMethod method = GridMethod::linear;
  // Whether a point outside the grid, or NaN, raises ValueError.
  bool bounds_error = true;
  // Otherwise the entry there. Undefined extrapolates.
  Array fill_value = std::numeric_limits<double>::quiet_NaN();
};

// A product of B-splines: a vector of knots for each leading axis of the coefficients.
struct NdBSpline {
  // At the points whose coordinates these are, which broadcast. `nu` is empty, or has the order of
  // the derivative in each.
  [[nodiscard]] Array operator()(const Arrays& coordinates, const std::vector<int>& nu = {}) const;

  Arrays t;
  Array c;
  std::vector<int> k;
};

struct RegularGridInterpolator {
  // Checks its arguments. Each of `points` strictly increases or decreases.
  static RegularGridInterpolator make(const Arrays& points, const Array& values,
                                      const GridOptions& options = {});

  // At the points whose coordinates these are, which broadcast. Only a spline takes `nu`.
  [[nodiscard]] Array operator()(const Arrays& coordinates, const std::vector<int>& nu = {}) const;

  Arrays grid;  // Increasing.
  // An entry of any shape for each node: the values, or for `cubic` and `quintic` the coefficients.
  Array table;
  GridOptions options;
};

}  // namespace pullback::interpolate
