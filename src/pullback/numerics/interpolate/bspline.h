// Splines as sums of B-splines, as SciPy has them. They are differentiable in all their arrays.
#pragma once

#include <vector>

#include "pullback/numerics/interpolate/tables.h"

namespace pullback::interpolate {

// The sum of c[j] B_j, of degree `k` on the knots `t`. It is defined from t[k] to t[-k - 1].
struct BSpline {
  // Checks its arguments. The coefficients run along `axis`, and any beyond the first
  // size(t) - k - 1 are not read.
  static BSpline make(const Array& t, const Array& c, int k,
                      Extrapolate extrapolate = Extrapolate::yes, int axis = 0);

  // The derivative of order `nu` at the points.
  [[nodiscard]] Array operator()(const Array& points, int nu = 0) const;

  // Raises if the spline, by its degree or a repeated knot, has fewer derivatives.
  [[nodiscard]] BSpline derivative(int nu = 1) const;
  // It is not periodic.
  [[nodiscard]] BSpline antiderivative(int nu = 1) const;
  // What is not extrapolated counts as 0.
  [[nodiscard]] Array integrate(const Array& a, const Array& b) const;

  Array t;
  Array c;  // With the coefficients' axis first.
  int k = 3;
  Extrapolate extrapolate = Extrapolate::yes;
  int axis = 0;  // Where the axes of the points go among those of an entry.
};

namespace detail {

// What each point reads of a table's axis. Both have a first axis for that, and then the points'.
struct Stencil {
  Array places;
  Array weights;
};

// The derivatives of order `nu` of the B-splines that are not zero at `x`.
Stencil basis(const Array& t, int k, const Array& x, int nu);

// The coefficients of the spline whose derivative of order orders[i] is y[i] at x[i]. The knots and
// the places must be known.
Array collocate(const Array& t, int k, const Array& x, const std::vector<int>& orders,
                const Array& y);

// For a spline of odd degree through more than `k` samples at the increasing `x`: its knots, and
// its coefficients. The latter need a fixed size.
Array not_a_knot_knots(const Array& x, int k);
Array spline_through(const Array& x, const Array& y, int k);

}  // namespace detail
}  // namespace pullback::interpolate
