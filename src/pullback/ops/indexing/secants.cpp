#include "pullback/ops/indexing/secants.h"

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/products/tridiagonal.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback::detail {
namespace {

// The row that is `inward` from one end, or the one at the other end if there are too few.
Array end_row(const Array& x, bool last, int inward = 0) {
  const Size highest = x.shape(0) - 1;
  const Size place = inward == 0 ? Size(0) : min_size(inward, highest);
  return slice(x, 0, last ? highest - place : place, 1);
}

// With `bends` for the right sides of the inner knots.
Array solve_slopes(const Secants& secants, const EndCondition& first, const Array& bends,
                   const EndCondition& last) {
  const Size& inside = bends.shape(0);
  const Array before = slice(secants.widths, 0, 0, inside);
  const Array after = slice(secants.widths, 0, 1, inside);
  const auto band = [&](const Array& head, const Array& middle, const Array& tail) {
    const auto row = [&](const Array& x) {
      Shape shape = middle.shape();
      shape[0] = 1;
      return broadcast_to(astype(x, middle.dtype()), shape);
    };
    return moveaxis(broadcast_to(concat({row(head), middle, row(tail)}), secants.values.shape()), 0,
                    -1);
  };
  const Array lower = band(0, after, last.next);
  const Array diagonal = band(first.own, 2 * (before + after), last.own);
  const Array upper = band(first.next, before, 0);
  const Array right = band(first.right, bends, last.right);
  const auto solve = [&](const Array& b) {
    return moveaxis(solve_tridiagonal(lower, diagonal, upper, b), -1, 0);
  };
  return right.is_complex() ? Array::of_parts(solve(right.part(0)), solve(right.part(1)))
                            : solve(right);
}

Array bends_of(const Secants& secants) {
  const Size inside = secants.values.shape(0) - 2;
  const auto part = [&](const Array& x, int start) { return slice(x, 0, start, inside); };
  return 3 * (part(secants.widths, 1) * part(secants.slopes, 0) +
              part(secants.widths, 0) * part(secants.slopes, 1));
}

}  // namespace

Secants::Secants(const Array& widths, const Array& values)
    : values(values),
      widths(widths),
      slopes((slice(values, 0, 1, widths.shape(0)) - slice(values, 0, 0, widths.shape(0))) /
             widths) {}

EndCondition Secants::not_a_knot(bool last, bool both_ends) const {
  const Array h0 = end_row(widths, last);
  const Array h1 = end_row(widths, last, 1);
  const Array m0 = end_row(slopes, last);
  const Array m1 = end_row(slopes, last, 1);
  const Array cubic = greater(values.shape(0), both_ends ? 3 : 2);
  const Array parabola = astype(equal(values.shape(0), 3), widths.dtype());
  return {
      where(cubic, h1, 1), where(cubic, h0 + h1, parabola),
      where(cubic, ((3 * h0 + 2 * h1) * h1 * m0 + h0 * h0 * m1) / (h0 + h1), (1 + parabola) * m0)};
}

EndCondition Secants::derivative_is(bool last, int order, const Array& value) const {
  if (order == 1) {
    return {1, 0, value};
  }
  return {2, 1, 3 * end_row(slopes, last) + (last ? 0.5 : -0.5) * end_row(widths, last) * value};
}

Array Secants::smooth_slopes(const EndCondition& first, const EndCondition& last) const {
  return solve_slopes(*this, first, bends_of(*this), last);
}

// The slopes are linear in the one that the two ends share, which the equation there then gives.
Array Secants::periodic_slopes() const {
  const Array bends = bends_of(*this);
  const Array flat = solve_slopes(*this, {1, 0, 0}, bends, {1, 0, 0});
  const Array response =
      solve_slopes(*this, {1, 0, 1}, zeros(bends.shape(), widths.dtype()), {1, 0, 1});
  const Array after = end_row(widths, false);
  const Array before = end_row(widths, true);
  const auto neighbours = [&](const Array& s) {
    return after * end_row(s, true, 1) + before * end_row(s, false, 1);
  };
  const Array bend = 3 * (after * end_row(slopes, true) + before * end_row(slopes, false));
  return flat +
         (bend - neighbours(flat)) / (2 * (before + after) + neighbours(response)) * response;
}

Arrays Secants::cubics(const Array& knot_slopes) const {
  const Size& count = widths.shape(0);
  const Array starts = slice(knot_slopes, 0, 0, count);
  const Array excess = (starts + slice(knot_slopes, 0, 1, count) - 2 * slopes) / widths;
  return {excess / widths, (slopes - starts) / widths - excess, starts, slice(values, 0, 0, count)};
}

}  // namespace pullback::detail
