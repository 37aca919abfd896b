// Cardinal B-splines on a grid.
#include <cmath>
#include <limits>
#include <utility>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/elementwise/precision.h"
#include "pullback/ops/indexing/index.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"
#include "pullback/signal/extension.h"
#include "pullback/signal/ndimage.h"
#include "pullback/signal/recurrence.h"

namespace pullback::ndimage {
namespace {

void require_order(std::string_view caller, int order) {
  if (order < 0 || order > 5) {
    throw ValueError(caller, ": the order must be from 0 to 5, but is ", order, ".");
  }
}

using pullback::detail::in_double;

// How the coefficients go on beyond the grid.
PadMode continuation(Mode mode) {
  constexpr PadMode modes[] = {PadMode::symmetric, PadMode::reflect, PadMode::edge,
                               PadMode::reflect,   PadMode::reflect, PadMode::constant,
                               PadMode::wrap};
  return modes[static_cast<int>(mode)];
}

// The weights of the order + 1 coefficients around a point that is t into its cell, by the
// recurrence of Cox and de Boor.
Arrays spline_weights(const Array& t, int order) {
  Arrays weights{1.0};
  for (int k = 1; k <= order; ++k) {
    Arrays next{(1 - t) * weights[0] / k};
    for (int j = 1; j < k; ++j) {
      next.push_back(((t + (k - j)) * weights[j - 1] + ((j + 1) - t) * weights[j]) / k);
    }
    next.push_back(t * weights.back() / k);
    weights = std::move(next);
  }
  return weights;
}

// The samples are the coefficients, convolved with the spline's values b at whole numbers. With
// w = z + 1 / z their z-transform is b0 + b1 w + b2 (w^2 - 2). These are its zeros within the unit
// circle, of which the first is the largest.
std::vector<double> poles(int order) {
  const Arrays b = spline_weights(order % 2 == 0 ? 0.5 : 0.0, order);
  const double b0 = b[order / 2].item();
  const double b1 = b[order / 2 - 1].item();
  const auto inner = [](double w) { return 2 / (w - std::sqrt(w * w - 4)); };
  if (order < 4) {
    return {inner(-b0 / b1)};
  }
  const double b2 = b[0].item();
  const double q = -(b1 + std::sqrt(b1 * b1 - 4 * b2 * (b0 - 2 * b2))) / 2;
  return {inner((b0 - 2 * b2) / q), inner(q / b2)};
}

// Where the pieces of a spline lie along one axis, for each point.
struct Cells {
  Arrays indices;
  Arrays weights;
};

// SciPy moves a point onto the grid before it looks for the nearest sample, which decides the ties.
Array onto_grid(const Array& c, const Size& length, Mode mode, int order) {
  const Array last = astype(length - 1, DType::float64);
  const Array is_outside = (c < 0) | (c > last);
  if (mode == Mode::wrap) {
    const Array period = maximum(last, 1);
    const Array phase = remainder(c, period);
    return where(is_outside, where((c < 0) & (phase == 0), last, phase), c);
  }
  if (order == 0 && mode == Mode::mirror) {
    const Array phase = remainder(c, maximum(2 * last, 1));
    return where((phase > last) & ((c < 0) | (phase >= last + 1)), 2 * last - phase, phase);
  }
  if (order == 0 && mode == Mode::reflect) {
    const Array phase = remainder(c, 2 * (last + 1));
    return where(phase >= last + 1, 2 * last + 1 - phase, phase);
  }
  return c;
}

Cells cells_of(const Array& given, const Size& length, Mode mode, int order) {
  const Array c = onto_grid(given, length, mode, order);
  const Array shifted = order % 2 == 0 ? c + 0.5 : c;
  Array cell = floor(shifted);
  if (order == 1 && (mode == Mode::constant || mode == Mode::wrap)) {
    cell = minimum(cell, length - 2);
  }
  Cells cells{{}, spline_weights(shifted - cell, order)};
  // The cell is folded as a float, which no coordinate overflows.
  const PadMode beyond = continuation(mode);
  for (int j = 0; j <= order; ++j) {
    const Array place = detail::folded(cell + (j - order / 2), length, beyond);
    cells.indices.push_back(astype(place, DType::int64));
  }
  return cells;
}

// All the coefficients are gathered at once, so that their gradient is one scatter.
Array interpolate(const Array& grid, const std::vector<Cells>& cells) {
  Array places;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const Array own = detail::regroup(stack(cells[i].indices), 1, 0, Shape(i, 1));
    places = i == 0 ? own : places * Array(grid.shape()[i]) + own;
  }
  Array values = take(ravel(grid), places);
  for (auto each = cells.rbegin(); each != cells.rend(); ++each) {
    Array total;
    for (std::int64_t j = 0; j < std::ssize(each->weights); ++j) {
      const Array term = index(values, {j}) * each->weights[j];
      total = j == 0 ? term : total + term;
    }
    values = total;
  }
  return values;
}

}  // namespace

// The inverse of the convolution is a recurrence forward and one backward. They start so far beyond
// the ends that their first state has decayed to less than a rounding.
Array spline_filter(const Array& x, int order, Mode mode) {
  require_order("spline_filter", order);
  Array y = in_double(x);
  if (order < 2) {
    return y;
  }
  const std::vector<double> z = poles(order);
  const std::vector<double> c =
      z.size() == 1 ? std::vector{-z[0]} : std::vector{-z[0] - z[1], z[0] * z[1]};
  const double gain = 1 + c[0] + (z.size() == 1 ? 0 : c[1]);
  const auto reach = static_cast<std::int64_t>(std::ceil(std::log(0x1p-55) / std::log(-z[0])));
  const PadMode beyond = mode == Mode::nearest         ? PadMode::symmetric
                         : mode == Mode::grid_constant ? PadMode::reflect
                                                       : continuation(mode);
  const int last = x.rank() - 1;
  for (int turn = 0; turn <= last; ++turn) {
    const Size length = y.shape(last);
    const Size margin = min_size(length, 1) * reach;
    y = detail::extended(y, last, margin, margin, beyond);
    for (int pass = 0; pass < 2; ++pass) {
      y = flip(detail::recurrence(asarray(c), y), Axes{last});
    }
    y = moveaxis(slice(y, last, margin, length), last, 0);
  }
  return y * std::pow(gain, 2 * x.rank());
}

Array map_coordinates(const Array& x, const Array& coordinates, const SplineOptions& options) {
  const auto& [order, mode, cval, prefilter] = options;
  require_order("map_coordinates", order);
  const auto complaint = [&] {
    return text("map_coordinates: the coordinates need a row for each axis of shape ", x.shape(),
                ", but have shape ", coordinates.shape());
  };
  if (x.rank() == 0 || coordinates.rank() == 0) {
    throw ShapeError(complaint(), ".");
  }
  if (cval.rank() > 0) {
    throw ShapeError("map_coordinates: `cval` must be a scalar, but has shape ", cval.shape(), ".");
  }
  if (order > 0 && !is_inexact(x.dtype())) {
    throw TypeError("map_coordinates: the image must be floating unless `order` is 0, since the ",
                    "result would be rounded to ", x.dtype(),
                    " and have no slope. Convert it first.");
  }
  const Array points = astype(conform(coordinates, 0, x.rank(), complaint), DType::float64);
  detail::require(greater(element_count(x.shape()), 0), ErrorKind::value,
                  "map_coordinates: the image is empty.");

  Array grid = in_double(x);
  const Array fill = astype(cval, grid.dtype());
  std::int64_t margin = 0;
  const auto add_margin = [&](std::int64_t width) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      grid = detail::extended(grid, axis, width, width, continuation(mode), fill);
    }
    margin += width;
  };
  if (prefilter && order > 1) {
    // These two have no exact boundary condition in SciPy, which pads them by this much instead.
    add_margin(mode == Mode::nearest || mode == Mode::grid_constant ? 12 : 0);
    grid = spline_filter(grid, order, mode);
  }
  add_margin(mode == Mode::grid_constant ? 1 : 0);

  std::vector<Cells> cells;
  Array is_placed = true;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const Size& length = grid.shape(static_cast<int>(axis));
    const Array c = index(points, {axis}) + margin;
    const Array is_own =
        mode == Mode::constant ? (c >= 0) & less_equal(c, length - 1) : isfinite(c);
    cells.push_back(cells_of(where(is_own, c, 0.0), length, mode, order));
    is_placed = is_placed & is_own;
  }
  const Array elsewhere = mode == Mode::constant ? fill : std::numeric_limits<double>::quiet_NaN();
  const Array y = where(is_placed, interpolate(grid, cells), elsewhere);
  if (is_inexact(x.dtype())) {
    return astype(y, x.dtype());
  }
  detail::require(
      all(isfinite(y)), ErrorKind::value,
      text("map_coordinates: a result is not finite, which ", x.dtype(), " cannot hold."));
  return astype(trunc(y + copysign(0.5, y)), x.dtype());
}

}  // namespace pullback::ndimage
