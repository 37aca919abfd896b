#include "pullback/numerics/interpolate/grid.h"

#include <algorithm>

#include "pullback/graph/lists.h"
#include "pullback/numerics/interpolate/bspline.h"
#include "pullback/numerics/interpolate/cells.h"
#include "pullback/numerics/interpolate/cubics.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/reduce/sampled.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/join.h"
#include "pullback/ops/shape/size.h"

namespace pullback::interpolate {
namespace {

using detail::for_entries;
using detail::Stencil;

constexpr std::string_view caller = "RegularGridInterpolator";

// Zero for a method that is no spline.
int degree_of(GridMethod method) {
  return method == GridMethod::slinear   ? 1
         : method == GridMethod::cubic   ? 3
         : method == GridMethod::quintic ? 5
                                         : 0;
}

// The table, with a leading axis for each vector, which is longer than that by `extra`.
Array fitted(Array table, const Arrays& vectors, FunctionRef<int(int)> extra) {
  if (vectors.empty() || table.rank() < std::ssize(vectors)) {
    throw ShapeError(caller, ": there are ", vectors.size(),
                     " vectors of points for values of shape ", table.shape(), ".");
  }
  for (int axis = 0; axis < std::ssize(vectors); ++axis) {
    const Array checked =
        detail::as_knots(caller, "points", vectors[axis], {}, std::max(2 * extra(axis), 1));
    table = conform(table, axis, checked.shape(0) - extra(axis), [&] {
      return text(caller, ": points of shape ", checked.shape(), " in dimension ", axis,
                  " do not fit values of shape ", table.shape());
    });
  }
  return table;
}

Arrays as_points(const Arrays& coordinates, const Arrays& grid) {
  if (coordinates.size() != grid.size()) {
    throw ShapeError(caller, ": the points have ", coordinates.size(),
                     " dimensions, but the grid has ", grid.size(), ".");
  }
  Arrays points;
  for (const Array& x : coordinates) {
    points.push_back(detail::as_places(caller, "xi", x, grid));
  }
  return broadcast_arrays(points);
}

Array combine(const Array& table, const std::vector<Stencil>& stencils) {
  Arrays places;
  for (const Stencil& stencil : stencils) {
    places.push_back(stencil.places);
  }
  const int rank = table.rank() - static_cast<int>(stencils.size());
  Array block = detail::take_cells(table, places);
  for (int axis = static_cast<int>(stencils.size()) - 1; axis >= 0; --axis) {
    const Array& weights = stencils[axis].weights;
    block = weights.defined() ? sum(block * for_entries(weights, rank), Axes{axis})
                              : squeeze(block, {axis});
  }
  return block;
}

Array interval_of(const Array& knots, const Array& x) {
  const Size& count = knots.shape(0);
  return searchsorted(slice(knots, 0, 1, max_size(count - 2, 0)), x, Side::right);
}

// Along an axis of one node the function is constant.
Stencil cell(const Array& knots, const Array& x, bool nearest) {
  const Array low = interval_of(knots, x);
  const Array is_single = equal(knots.shape(0), 1);
  const Array high = low + astype(~is_single, DType::int64);
  const Array start = detail::take_checked(knots, low, 0);
  Array fraction = (x - start) / (detail::take_checked(knots, high, 0) - start);
  if (is_single.is_traced() || is_single.item<bool>()) {
    fraction = where(is_single, 0, fraction);
  }
  if (nearest) {
    return {expand_dims(where(fraction > 0.5, high, low), 0), {}};
  }
  return {stack({low, high}), stack({1 - fraction, fraction})};
}

// One dimension at a time, from the last, as the result depends on the order.
Array monotone(const Array& table, const Arrays& grid, const Arrays& points) {
  Arrays pieces;
  Arrays windows;
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    const Array knots = detail::as_knots(caller, "points", grid[axis], {}, 4);
    pieces.push_back(interval_of(knots, points[axis]));
    windows.push_back(detail::pchip_window(pieces[axis], grid[axis].shape(0)));
  }
  const int rank = table.rank() - static_cast<int>(grid.size());
  Array block = detail::take_cells(table, windows);
  for (int axis = static_cast<int>(grid.size()) - 1; axis >= 0; --axis) {
    const Arrays knots = unstack(for_entries(take(grid[axis], windows[axis]), rank));
    const Array piece = for_entries(pieces[axis], rank);
    const Arrays cubic = detail::pchip_cubic(knots, unstack(block, axis), piece == 0,
                                             equal(piece, grid[axis].shape(0) - 2));
    block = detail::horner(cubic, for_entries(points[axis], rank) - knots[1], 0);
  }
  return block;
}

Array continued(const RegularGridInterpolator& f, const Arrays& points,
                const std::vector<int>& nu) {
  const GridMethod method = f.options.method;
  if (const int degree = degree_of(method); degree > 0) {
    Arrays knots;
    for (const Array& x : f.grid) {
      knots.push_back(detail::not_a_knot_knots(x, degree));
    }
    return NdBSpline{knots, f.table, std::vector(knots.size(), degree)}(points, nu);
  }
  if (!nu.empty()) {
    throw ValueError(caller, ": `nu` needs the method \"slinear\", \"cubic\" or \"quintic\". For ",
                     "another, use `grad`.");
  }
  const Array table = fitted(f.table, f.grid, [](int /*axis*/) { return 0; });
  if (method == GridMethod::pchip) {
    return monotone(table, f.grid, points);
  }
  std::vector<Stencil> stencils;
  stencils.reserve(points.size());
  for (std::size_t axis = 0; axis < points.size(); ++axis) {
    stencils.push_back(cell(f.grid[axis], points[axis], method == GridMethod::nearest));
  }
  return combine(table, stencils);
}

// Turns an axis round if its points decrease. A gather keeps the values' cotangent slices.
void make_increasing(RegularGridInterpolator& f, int axis) {
  Array& knots = f.grid[axis];
  const Array descends = take(knots, -1) < take(knots, 0);
  if (!descends.has_value() || descends.item<bool>()) {
    const Array forward = arange(knots.shape(0));
    const Array order = where(descends, (knots.shape(0) - 1) - forward, forward);
    knots = detail::take_checked(knots, order, 0);
    f.table = detail::take_checked(f.table, order, axis);
  }
  detail::require(all(diff(knots) > 0) & all(isfinite(knots)), ErrorKind::value,
                  text(caller, ": the points in dimension ", axis,
                       " must be finite, and strictly ascending or descending."));
}

}  // namespace

Array NdBSpline::operator()(const Arrays& coordinates, const std::vector<int>& nu) const {
  if (k.size() != t.size() || (!nu.empty() && nu.size() != t.size())) {
    throw ValueError(caller, ": `nu` and the degrees must have one entry for each of the ",
                     t.size(), " dimensions.");
  }
  const Array table = fitted(c, t, [&](int axis) { return k[axis] + 1; });
  const Arrays points = as_points(coordinates, t);
  std::vector<Stencil> stencils;
  stencils.reserve(points.size());
  for (std::size_t axis = 0; axis < t.size(); ++axis) {
    stencils.push_back(detail::basis(t[axis], k[axis], points[axis], nu.empty() ? 0 : nu[axis]));
  }
  return combine(table, stencils);
}

RegularGridInterpolator RegularGridInterpolator::make(const Arrays& points, const Array& values,
                                                      const GridOptions& options) {
  const bool is_pchip = options.method == GridMethod::pchip;
  if (is_pchip && values.is_complex()) {
    throw ValueError(caller, ": the method \"pchip\" needs real values.");
  }
  if (options.fill_value.is_complex() && !values.is_complex()) {
    throw ValueError(caller, ": a complex `fill_value` needs complex values.");
  }
  const int degree = degree_of(options.method);
  RegularGridInterpolator f{{}, {}, options};
  for (const Array& x : points) {
    f.grid.push_back(detail::as_knots(caller, "points", x, detail::joined(points, Arrays{values}),
                                      is_pchip ? 4 : degree + 1));
  }
  f.table = fitted(astype(values, result_type(detail::joined(f.grid, Arrays{values}))), f.grid,
                   [](int /*axis*/) { return 0; });
  for (int axis = 0; axis < std::ssize(points); ++axis) {
    make_increasing(f, axis);
  }
  // A product of splines is found one dimension at a time.
  for (int axis = 0; degree > 1 && axis < std::ssize(points); ++axis) {
    f.table =
        moveaxis(detail::spline_through(f.grid[axis], moveaxis(f.table, axis, 0), degree), 0, axis);
  }
  return f;
}

Array RegularGridInterpolator::operator()(const Arrays& coordinates,
                                          const std::vector<int>& nu) const {
  const Arrays points = as_points(coordinates, grid);
  Array result = continued(*this, points, nu);
  const bool fills = !options.bounds_error && options.fill_value.defined();
  Array is_outside = false;
  Array is_lost = false;
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    const Array& x = points[axis];
    is_lost = is_lost | isnan(x);
    if (options.bounds_error || fills) {
      is_outside = is_outside | (x < take(grid[axis], 0)) | (x > take(grid[axis], -1));
    }
    if (options.bounds_error) {
      detail::require(~any(is_outside | is_lost), ErrorKind::value,
                      text(caller, ": one of the requested xi is out of bounds in dimension ", axis,
                           ". Pass bounds_error=False for a `fill_value`, or to extrapolate."));
    }
  }
  if (options.bounds_error) {
    return result;
  }
  const int rank = result.rank() - points[0].rank();
  if (fills) {
    const Array fill =
        detail::broadcast_as("RegularGridInterpolator: `fill_value`",
                             astype(options.fill_value, result.dtype()), result.shape());
    result = where(for_entries(is_outside, rank), fill, result);
  }
  return where(for_entries(is_lost, rank), std::numeric_limits<double>::quiet_NaN(), result);
}

}  // namespace pullback::interpolate
