#include "pullback/numerics/interpolate/tables.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "pullback/graph/lists.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/shape.h"
#include "pullback/ops/shape/size.h"

namespace pullback::interpolate::detail {

Array for_entries(const Array& x, int rank) {
  return rank == 0 ? x : regroup(x, x.rank(), 0, Shape(rank, 1));
}

Array as_places(std::string_view caller, std::string_view name, const Array& x,
                const Arrays& others) {
  if (x.is_complex()) {
    throw TypeError(caller, ": `", name, "` must be real, but is ", x.dtype(), ".");
  }
  return astype(x, real_dtype(result_type(joined(others, Arrays{x, 1.0}))));
}

Array as_knots(std::string_view caller, std::string_view name, const Array& x, const Arrays& others,
               const Size& fewest) {
  if (x.rank() != 1) {
    throw ShapeError(caller, ": `", name, "` must be a vector, but has shape ", x.shape(), ".");
  }
  require(greater_equal(x.shape(0), fewest), ErrorKind::value,
          text(caller, ": `", name, "` has {} elements, but needs at least {}."),
          {x.shape(0), fewest});
  return as_places(caller, name, x, others);
}

Array evaluate(const Curve& curve, const Array& x, Extrapolate extrapolate, int axis) {
  const Array points = extrapolate == Extrapolate::periodic
                           ? curve.first + remainder(x - curve.first, curve.last - curve.first)
                           : x;
  const Array found = curve.at(points);
  Array is_lost = isnan(points);  // A constant piece would not pass it on.
  if (extrapolate == Extrapolate::no) {
    is_lost = is_lost | (x < (curve.descends ? curve.last : curve.first)) |
              (x > (curve.descends ? curve.first : curve.last));
  }
  Array values = where(for_entries(is_lost, found.rank() - x.rank()),
                       std::numeric_limits<double>::quiet_NaN(), found);
  if (axis == 0 || x.rank() == 0) {
    return values;
  }
  Axes order(values.rank());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin(), order.begin() + x.rank(), order.begin() + x.rank() + axis);
  return permute_dims(values, order);
}

Array integrate_periodic(const Array& first, const Array& last, const Array& a, const Array& b,
                         FunctionRef<Array(const Array&, const Array&)> within) {
  const Array period = last - first;
  const Array before = floor((a - first) / period);
  const Array after = floor((b - first) / period);
  return (after - before) * within(first, last) + within(a - before * period, b - after * period);
}

Array as_limit(const Array& x, const Array& knots) {
  if (element_count(x.shape()) != 1) {
    throw ShapeError("integrate: a limit must be one number, but has shape ", x.shape(), ".");
  }
  return reshape(as_places("integrate", "limit", x, {knots}), {});
}

int opposite_order(int nu) {
  if (nu == std::numeric_limits<int>::min()) {
    throw ValueError("The order `nu` is ", nu, ", which is out of range.");
  }
  return -nu;
}

void require_few_integrations(int nu) {
  if (nu > 1000) {
    throw ValueError("The order of an antiderivative must be at most 1000, but is ", nu, ".");
  }
}

void require_order(int nu) {
  if (nu < 0) {
    throw ValueError("The order of a derivative must not be negative, but `nu` is ", nu, ".");
  }
}

}  // namespace pullback::interpolate::detail
