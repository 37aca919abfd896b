#include "pullback/ops/reduce/series.h"

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/reduce/cumulative.h"
#include "pullback/ops/reduce/sampled.h"
#include "pullback/ops/reduce/statistics.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/join.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// 0, 1, ... along an axis that has `trailing` others after it.
Array counter(const Size& count, int trailing) {
  return detail::regroup(arange(count), 1, 0, Shape(trailing, 1));
}

// Takes off what rounding has put beyond -1 or 1. That is a whole number of steps, and so, unlike
// `clip`, it leaves the derivatives as they are.
Array within_one(const Array& c) {
  if (c.is_complex()) {
    return Array::of_parts(within_one(c.part(0)), within_one(c.part(1)));
  }
  const double step = c.dtype() == DType::float32 ? 0x1p-23 : 0x1p-52;
  return c - trunc((c - clip(c, -1, 1)) / step) * step;
}

}  // namespace

Array ediff1d(const Array& x, const Array& to_end, const Array& to_begin) {
  if (x.dtype() == DType::boolean) {
    throw TypeError("ediff1d: bools cannot be subtracted. `diff` says where they change.");
  }
  const auto fitted = [&](std::string_view name, const Array& end) {
    if (is_inexact(end.dtype()) && !is_inexact(x.dtype())) {
      throw TypeError("ediff1d: `", name, "` is ", end.type(), ", which ", x.dtype(),
                      " cannot hold.");
    }
    return ravel(astype(end, x.dtype()));
  };
  Arrays parts{diff(ravel(x))};
  if (to_begin.defined()) {
    parts.insert(parts.begin(), fitted("to_begin", to_begin));
  }
  if (to_end.defined()) {
    parts.push_back(fitted("to_end", to_end));
  }
  return concat(parts);
}

Array unwrap(const Array& x, const Array& discont, int axis, const Array& period) {
  axis = detail::checked_axis("unwrap", axis, x.rank());
  const DType dtype = result_type({x, period, 0});
  if (is_complex(dtype)) {
    throw TypeError(
        "unwrap: `p` and `period` must be real. `angle` gives a complex number's phase.");
  }
  detail::require(all((period != 0) & isfinite(period)), ErrorKind::value,
                  "unwrap: `period` must be finite, and not zero.");
  const Array phases = astype(x, dtype);
  const Array step = phases - take(phases, maximum(arange(x.shape(axis)) - 1, 0), axis);
  const Array half = astype(is_integer(dtype) ? floor_divide(period, 2) : period / 2, dtype);
  const Array wrapped = remainder(step + half, period) - half;
  // A step of just half a period keeps its sign.
  const Array is_half = (wrapped == -half) & (step > 0) & (2 * half == period);
  const Array stays = (abs(step) < (discont.defined() ? discont : period / 2)) |
                      (counter(x.shape(axis), x.rank() - 1 - axis) == 0);
  const Array jump = where(stays, 0, where(is_half, wrapped + period, wrapped) - step);
  return phases + astype(cumsum(jump, axis), dtype);
}

// Logarithms to base 10 make decades exact.
Array geomspace(const Array& start, const Array& stop, const Size& count, bool endpoint) {
  const DType dtype = promote(result_type({start, stop}), DType::float64);
  const Array first = astype(start, dtype);
  const Array last = astype(stop, dtype);
  detail::require(all((first != 0) & (last != 0)), ErrorKind::value,
                  "geomspace: a geometric sequence cannot include zero.");
  const Array direction = is_complex(dtype) ? first / abs(first) : sign(first);
  const Array exponents = linspace(log10(abs(first)), log10(last / direction), count, endpoint);
  const Array place = counter(count, exponents.rank() - 1);
  const Array points = direction * pow(10.0, exponents);
  return where(place == 0, first, endpoint ? where(equal(place, count - 1), last, points) : points);
}

Array corrcoef(const Array& x, const Array& y, bool rowvar, std::optional<DType> dtype) {
  const auto variables = [&](std::string_view name, const Array& data, bool is_in_rows) {
    if (data.rank() > 2) {
      throw ShapeError("corrcoef: `", name, "` must be a vector or a matrix, but has shape ",
                       data.shape(), ".");
    }
    const Array numbers = astype(data, dtype.value_or(promote(data.dtype(), DType::float64)));
    return is_in_rows || data.rank() < 2 ? atleast_2d(numbers) : matrix_transpose(numbers);
  };
  Array rows = variables("x", x, rowvar);
  if (y.defined()) {
    const Array more = variables("y", y, rowvar || (y.rank() == 2 && y.shape(0) == 1));
    rows = concat({rows, conform(more, 1, rows.shape(1), [&] {
                     return text("corrcoef: `x` of shape ", x.shape(), " and `y` of shape ",
                                 y.shape(), " must have as many observations");
                   })});
  }
  const Array covariance = cov(rows);
  if (covariance.rank() == 0) {
    return covariance / covariance;  // NOLINT(misc-redundant-expression): NaN for a constant.
  }
  const Array deviations = sqrt(real(diagonal(covariance)));
  return within_one(covariance / expand_dims(deviations, 1) / deviations);
}

}  // namespace pullback
