#include "pullback/ops/reduce/sampled.h"

#include "pullback/core/host.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/reduce/cumulative.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/join.h"
#include "pullback/ops/shape/repeat.h"
#include "pullback/ops/shape/size.h"

namespace pullback {
namespace {

// `x` without its last slice along `axis`, and without its first.
struct Neighbours {
  Neighbours(const Array& x, int axis) {
    const Size count = max_size(x.shape(axis) - 1, 0);
    left = slice(x, axis, 0, count);
    right = slice(x, axis, 1, count);
  }

  Array left;
  Array right;
};

// The neighbouring samples, and the widths of the intervals between them. `axis` is negative.
struct Intervals : Neighbours {
  Intervals(std::string_view caller, const Array& y, const Array& x, int axis)
      : Neighbours(astype(y, result_type({y, x, 1.0})), axis), widths(astype(x, left.dtype())) {
    if (x.rank() == 0) {
      return;
    }
    const Array places =
        x.rank() == 1 ? detail::regroup(widths, 1, 0, Shape(-1 - axis, 1)) : widths;
    const Array checked = conform(places, axis, y.shape(axis), [&] {
      return text(caller, ": places of shape ", x.shape(), " do not fit samples of shape ",
                  y.shape());
    });
    widths = slice(checked, axis, 1, left.shape(axis)) - slice(checked, axis, 0, left.shape(axis));
  }

  [[nodiscard]] Array areas() const { return widths * (left + right) / 2; }

  Array widths;
};

int from_end(std::string_view caller, int axis, const Array& x) {
  return detail::checked_axis(caller, axis, x.rank()) - x.rank();
}

}  // namespace

Array diff(const Array& x, int n, int axis, const Array& prepend, const Array& append) {
  if (n < 0) {
    throw ValueError("diff: the order must not be negative, but is ", n, ".");
  }
  axis = detail::checked_axis("diff", axis, x.rank());
  Shape edge = x.shape();
  edge[axis] = 1;
  Arrays parts;
  for (const Array& part : {prepend, x, append}) {
    if (part.defined()) {
      parts.push_back(part.rank() == 0 ? full(edge, part, result_type({x, part})) : part);
    }
  }
  Array result = n > 0 ? concat(parts, axis) : x;
  for (int i = 0; i < n && result.shape(axis) != 0; ++i) {
    detail::host::poll_interrupt();
    const Neighbours pair(result, axis);
    result = result.dtype() == DType::boolean ? pair.right != pair.left : pair.right - pair.left;
  }
  return result;
}

Array trapezoid(const Array& y, const Array& x, int axis) {
  axis = from_end("trapezoid", axis, y);
  return sum(Intervals("trapezoid", y, x, axis).areas(), Axes{axis});
}

Array cumulative_trapezoid(const Array& y, const Array& x, int axis, bool include_initial) {
  constexpr std::string_view caller = "cumulative_trapezoid";
  axis = from_end(caller, axis, y);
  detail::require(greater(y.shape(axis), 0), ErrorKind::value,
                  text(caller, ": the axis is empty."));
  return cumulative_sum(Intervals(caller, y, x, axis).areas(), axis, include_initial);
}

// The slopes of the parabola through each three neighbours.
Array gradient(const Array& y, const Array& x, int axis, int edge_order) {
  axis = from_end("gradient", axis, y);
  if (edge_order != 1 && edge_order != 2) {
    throw ValueError("gradient: `edge_order` must be 1 or 2, but is ", edge_order, ".");
  }
  detail::require(greater(y.shape(axis), edge_order), ErrorKind::value,
                  "gradient: {} samples are too few for an `edge_order` of {}.",
                  {y.shape(axis), edge_order});
  const Intervals intervals("gradient", y, x, axis);
  const Array secants = (intervals.right - intervals.left) / intervals.widths;
  const Array widths = broadcast_to(intervals.widths, secants.shape());
  const Size inside = secants.shape(axis) - 1;
  const auto part = [&](const Array& a, int start) { return slice(a, axis, start, inside); };
  const Array curvature =
      (part(secants, 1) - part(secants, 0)) / (part(widths, 0) + part(widths, 1));
  const auto one = [axis](const Array& a, const Size& place) { return slice(a, axis, place, 1); };
  Array first = one(secants, 0);
  Array last = one(secants, inside);
  if (edge_order == 2) {
    first = first - one(widths, 0) * one(curvature, 0);
    last = last + one(widths, inside) * one(curvature, inside - 1);
  }
  const Array slopes = concat({first, part(secants, 0) + part(widths, 0) * curvature, last}, axis);
  return conform(slopes, axis, y.shape(axis), [] { return "gradient"; });
}

Array polyval(const Array& coefficients, const Array& x) {
  if (coefficients.rank() == 0) {
    throw ShapeError("polyval: the coefficients need an axis, but are a scalar.");
  }
  const DType dtype = result_type({coefficients, x});
  const Size& count = coefficients.shape(0);
  if (!count.is_fixed() || count == 0) {  // Horner's rule needs the degree.
    const Array powers = pow(expand_dims(astype(x, dtype), -1), astype(flip(arange(count)), dtype));
    return astype(sum(moveaxis(coefficients, 0, -1) * powers, Axes{-1}), dtype);
  }
  Array total;
  for (const Array& coefficient : unstack(coefficients)) {
    detail::host::poll_interrupt();
    total = (total.defined() ? total * x : zeros(x.shape(), dtype)) + coefficient;
  }
  return total;
}

}  // namespace pullback
