// Piecewise polynomials, as SciPy has them. They are differentiable in all their arrays.
#pragma once

#include <optional>

#include "pullback/numerics/interpolate/tables.h"
#include "pullback/ops/indexing/search.h"

namespace pullback::interpolate {

// Between x[i] and x[i + 1], the sum over m of c[m, i] (t - x[i])^(k - m). A break belongs to the
// piece after it, and the last to the last piece.
struct PPoly {
  // Checks its arguments. The powers and pieces are the axes of `c` from `axis` on. Breaks that are
  // not known until the program runs must not decrease.
  static PPoly make(const Array& c, const Array& x, Extrapolate extrapolate = Extrapolate::yes,
                    int axis = 0);

  // The derivative of order `nu` at the points.
  [[nodiscard]] Array operator()(const Array& points, int nu = 0) const;
  // The same, with the outer pieces continued and the points' axes first. With `Side::left` a break
  // belongs to the piece before it.
  [[nodiscard]] Array at(const Array& points, int nu = 0, Side side = Side::right) const;

  [[nodiscard]] PPoly derivative(int nu = 1) const;
  // The integral from the first break, `nu` times over. It is not periodic.
  [[nodiscard]] PPoly antiderivative(int nu = 1) const;
  [[nodiscard]] Array integrate(const Array& a, const Array& b) const;

  Array c;  // (k + 1, pieces, entry...)
  Array x;
  Extrapolate extrapolate = Extrapolate::yes;
  int axis = 0;  // Where the axes of the points go among those of an entry.
  bool descends = false;
};

namespace detail {

// The derivative of order `nu` of the polynomial with these coefficients, the highest power's
// first.
Array horner(const Arrays& coefficients, const Array& offset, int nu);

}  // namespace detail
}  // namespace pullback::interpolate
