// Samples as the slopes of their chords, from which the cubic interpolators are made. The equations
// are those of de Boor, A Practical Guide to Splines, chapter IV.
#pragma once

#include "pullback/graph/array.h"

namespace pullback::detail {

// The equation own * s[end] + next * s[its neighbour] = right, for the slopes at one end.
struct EndCondition {
  Array own;
  Array next;
  Array right;
};

// The samples run along the first axis, and there are two or more.
struct Secants {
  // The `widths` of the intervals have the rank of `values`, and broadcast against them.
  Secants(const Array& widths, const Array& values);

  // The third derivative is continuous at the second knot from this end. With two knots the spline
  // has the chord's slope there, and with three and this condition at `both_ends` it is a parabola.
  [[nodiscard]] EndCondition not_a_knot(bool last, bool both_ends) const;
  // The derivative of order 1 or 2 is `value`.
  [[nodiscard]] EndCondition derivative_is(bool last, int order, const Array& value) const;

  // The slopes at the knots that make the second derivative continuous.
  [[nodiscard]] Array smooth_slopes(const EndCondition& first, const EndCondition& last) const;
  [[nodiscard]] Array periodic_slopes() const;

  // Of the cubics that have the values and these slopes at the knots: the coefficients of the
  // powers 3, 2, 1 and 0 of the distance from each interval's start.
  [[nodiscard]] Arrays cubics(const Array& knot_slopes) const;

  Array values;
  Array widths;
  Array slopes;
};

}  // namespace pullback::detail
