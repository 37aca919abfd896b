#include "pullback/numerics/interpolate/bspline.h"

#include <algorithm>

#include "pullback/core/host.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/search.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/cumulative.h"
#include "pullback/ops/reduce/sampled.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/join.h"
#include "pullback/ops/shape/size.h"
#include "pullback/sparse/solve.h"

namespace pullback::interpolate {
namespace {

using detail::for_entries;
using detail::Stencil;

// The number of the first B-spline that is not zero at each point.
Array first_spline(const Array& t, int k, const Array& x, Side side = Side::right) {
  return searchsorted(slice(t, 0, k + 1, t.shape(0) - 2 * (k + 1)), x, side);
}

// The recurrence of Cox and de Boor. On an interval of no width every weight is 0, as in SciPy.
Stencil basis_from(const Array& first, const Array& t, int k, const Array& x, int nu) {
  Arrays near;  // From the knot after the start of the first B-spline.
  for (int i = 1; i <= 2 * k; ++i) {
    near.push_back(detail::take_checked(t, first + i, 0));
  }
  Arrays weights{full(x.shape(), nu <= k ? 1 : 0, x.dtype())};
  for (int degree = 1; degree <= k; ++degree) {
    detail::host::poll_interrupt();
    const bool differentiates = degree > k - nu;
    Arrays raised;
    Array carried;
    for (int i = 0; i < degree; ++i) {
      const Array& low = near[k + i - degree];
      const Array& high = near[k + i];
      const Array is_empty = high == low;
      const Array share = where(is_empty, 0, weights[i] / where(is_empty, 1, high - low));
      const Array falling = share * (differentiates ? Array(-degree) : high - x);
      raised.push_back(carried.defined() ? carried + falling : falling);
      carried = share * (differentiates ? Array(degree) : x - low);
    }
    raised.push_back(carried);
    weights = raised;
  }
  return {first + for_entries(arange(k + 1), x.rank()), stack(weights)};
}

// A front end can replace the arrays, so each use checks that they still fit. Gives how many
// B-splines there are.
Size checked_count(const BSpline& s) {
  if (s.k < 0 || s.t.rank() != 1 || s.axis < 0 || s.c.rank() <= s.axis) {
    throw ValueError("BSpline: the degree ", s.k, ", knots of shape ", s.t.shape(),
                     " and coefficients of shape ", s.c.shape(), " do not make a spline.");
  }
  Size count = s.t.shape(0) - s.k - 1;
  detail::require(greater(count, s.k) & greater_equal(s.c.shape(0), count), ErrorKind::value,
                  "BSpline: {} knots and {} coefficients are inconsistent at degree k = {}, which "
                  "needs at least 2 k + 2 knots, and k + 1 fewer coefficients than knots.",
                  {s.t.shape(0), s.c.shape(0), s.k});
  return count;
}

Array combine(const Array& c, const Stencil& stencil) {
  return sum(take(c, stencil.places) * for_entries(stencil.weights, c.rank() - 1), Axes{0});
}

Array repeated(const Array& x, const Size& place, int times) {
  Shape shape = x.shape();
  shape[0] = times;
  return broadcast_to(slice(x, 0, place, 1), shape);
}

// Solves the equations that the stencils of a vector of points state.
Array solve_for(const Stencil& rows, const Array& y) {
  const std::int64_t count = y.shape(0).fixed();
  const sparse::Matrix matrix =
      sparse::matrix(ravel(rows.weights), ravel(broadcast_to(arange(count), rows.places.shape())),
                     ravel(rows.places), {count, count});
  const Size entries = element_count(Shape(y.shape().begin() + 1, y.shape().end()));
  const auto solve = [&](const Array& b) {
    return reshape(sparse::solve(matrix, reshape(b, {count, entries})), y.shape());
  };
  return y.is_complex() ? Array::of_parts(solve(y.part(0)), solve(y.part(1))) : solve(y);
}

}  // namespace

Stencil detail::basis(const Array& t, int k, const Array& x, int nu) {
  require_order(nu);
  return basis_from(first_spline(t, k, x), t, k, x, nu);
}

Array detail::collocate(const Array& t, int k, const Array& x, const std::vector<int>& orders,
                        const Array& y) {
  const Array nus = index_array({orders.begin(), orders.end()});
  Stencil rows = basis(t, k, x, 0);
  for (int nu = 1; nu <= k; ++nu) {
    if (std::ranges::count(orders, nu) > 0) {
      rows.weights = where(nus == nu, basis(t, k, x, nu).weights, rows.weights);
    }
  }
  return solve_for(rows, y);
}

Array detail::not_a_knot_knots(const Array& x, int k) {
  const Size& count = x.shape(0);
  return concat({repeated(x, 0, k + 1), slice(x, 0, (k + 1) / 2, count - k - 1),
                 repeated(x, count - 1, k + 1)});
}

// The samples are at knots, so the pattern of the equations is the same for any `x`.
Array detail::spline_through(const Array& x, const Array& y, int k) {
  const std::int64_t count = x.shape(0).fixed();
  const Array first = minimum(maximum(arange(count) - (k - 1) / 2, 0), count - k - 1);
  return solve_for(basis_from(first, not_a_knot_knots(x, k), k, x, 0), y);
}

BSpline BSpline::make(const Array& t, const Array& c, int k, Extrapolate extrapolate, int axis) {
  const Array knots = detail::as_knots("BSpline", "t", t, {c}, 2);
  axis = detail::checked_axis("BSpline", axis, c.rank());
  BSpline made{knots, moveaxis(astype(c, result_type({c, knots})), axis, 0), k, extrapolate, axis};
  const Size count = checked_count(made);
  detail::require(all(isfinite(knots)), ErrorKind::value, "BSpline: the knots must be finite.");
  detail::require(all(diff(knots) >= 0), ErrorKind::value,
                  "BSpline: the knots must be in a non-decreasing order.");
  detail::require(take(knots, k) < take(knots, count), ErrorKind::value,
                  "BSpline: t[k] and t[-k - 1] are equal, so the spline has no interval.");
  return made;
}

Array BSpline::operator()(const Array& points, int nu) const {
  const Size count = checked_count(*this);
  const auto continued = [&](const Array& x) { return combine(c, detail::basis(t, k, x, nu)); };
  return detail::evaluate({take(t, k), take(t, count), false, continued},
                          detail::as_places("BSpline", "x", points, {t}), extrapolate, axis);
}

// As in SciPy, the results here have as many coefficients as knots.
BSpline BSpline::derivative(int nu) const {
  if (nu < 0) {
    return antiderivative(detail::opposite_order(nu));
  }
  if (nu > k) {
    throw ValueError("BSpline: the order of a derivative, ", nu, ", must not exceed the degree, ",
                     k, ".");
  }
  BSpline s = *this;
  for (int i = 0; i < nu; ++i) {
    const Size count = checked_count(s) - 1;
    const Array spans = slice(s.t, 0, s.k + 1, count) - slice(s.t, 0, 1, count);
    detail::require(all(spans > 0), ErrorKind::value,
                    text("BSpline: it has repeated knots, and is not differentiable ", nu,
                         " times. Call it with `nu` for the derivative between them."));
    const Array slopes = (slice(s.c, 0, 1, count) - slice(s.c, 0, 0, count)) * s.k /
                         for_entries(spans, c.rank() - 1);
    s.t = slice(s.t, 0, 1, s.t.shape(0) - 2);
    s.c = unslice(slopes, 0, 0, s.t.shape(0));
    --s.k;
  }
  return s;
}

BSpline BSpline::antiderivative(int nu) const {
  if (nu < 0) {
    return derivative(detail::opposite_order(nu));
  }
  detail::require_few_integrations(nu);
  BSpline s = *this;
  for (int i = 0; i < nu; ++i) {
    detail::host::poll_interrupt();
    const Size count = checked_count(s);
    const Array spans = slice(s.t, 0, s.k + 1, count) - slice(s.t, 0, 0, count);
    const Array areas = slice(s.c, 0, 0, count) * for_entries(spans, c.rank() - 1) / (s.k + 1);
    const Array totals = cumulative_sum(areas, 0, true);
    s.c = concat({totals, repeated(totals, count, s.k + 2)});
    s.t = concat({repeated(s.t, 0, 1), s.t, repeated(s.t, s.t.shape(0) - 1, 1)});
    ++s.k;
  }
  s.extrapolate = extrapolate == Extrapolate::periodic ? Extrapolate::no : extrapolate;
  return s;
}

Array BSpline::integrate(const Array& a, const Array& b) const {
  const BSpline area = antiderivative();
  const Array first = take(t, k);
  const Array last = take(t, checked_count(*this));
  // Spare knots at the ends make intervals of no width, which are passed over.
  const Array lowest = first_spline(area.t, area.k, first);
  const Array highest = first_spline(area.t, area.k, last, Side::left);
  const auto up_to = [&](const Array& x) {
    const Array spline = minimum(maximum(first_spline(area.t, area.k, x), lowest), highest);
    return combine(area.c, basis_from(spline, area.t, area.k, x, 0));
  };
  const auto within = [&](const Array& from, const Array& to) { return up_to(to) - up_to(from); };
  const auto limit = [&](const Array& given) {
    const Array x = detail::as_limit(given, t);
    return extrapolate == Extrapolate::no ? where(x < first, first, where(x > last, last, x)) : x;
  };
  return extrapolate == Extrapolate::periodic
             ? detail::integrate_periodic(first, last, limit(a), limit(b), within)
             : within(limit(a), limit(b));
}

}  // namespace pullback::interpolate
