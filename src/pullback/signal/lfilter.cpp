// In terms of z-transforms, a Y = b X + Zi. So the filter is a convolution and then a recurrence,
// and its last state is what the two sides still differ by beyond the signal's end.
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/precision.h"
#include "pullback/ops/indexing/index.h"
#include "pullback/ops/shape/join.h"
#include "pullback/ops/shape/size.h"
#include "pullback/signal/extension.h"
#include "pullback/signal/recurrence.h"
#include "pullback/signal/signal.h"

namespace pullback::signal {
namespace {

using pullback::detail::in_double;

Array coefficients(std::string_view name, const Array& given) {
  Array vector = atleast_1d(given);
  if (vector.rank() != 1) {
    throw ShapeError("lfilter: `", name, "` must be a vector, but has shape ", given.shape(), ".");
  }
  detail::require(greater(vector.shape(0), 0), ErrorKind::value,
                  text("lfilter: `", name, "` is empty."));
  return vector;
}

// Outputs [first, first + count) of the full convolution along the last axis.
Array convolved(const Array& x, const Array& taps, const Size& first, const Size& count) {
  return detail::correlation_along(x, flip(taps), x.rank() - 1, {first + 1 - taps.shape(0), count});
}

Array checked_state(const Array& zi, Shape shape, int axis, const Size& order) {
  shape[axis] = order;
  const auto complaint = [&] {
    return text("lfilter: `zi` must have shape ", shape, ", but has shape ", zi.shape());
  };
  if (zi.rank() != std::ssize(shape)) {
    throw ShapeError(complaint(), ".");
  }
  return detail::broadcast_as("lfilter", conform(zi, axis, order, complaint), shape);
}

// `zi` may be undefined, and then so is `zf`.
Filtered filter(const Array& b, const Array& a, const Array& x, int axis, const Array& zi) {
  const int along = detail::checked_axis("lfilter", axis, x.rank());
  const Array numerator = coefficients("b", b);
  const Array denominator = coefficients("a", a);
  DType dtype = result_type({numerator, denominator, x, zi.defined() ? zi : x});
  dtype = is_inexact(dtype) ? dtype : DType::float64;

  const Array leading = in_double(index(denominator, {0}));
  detail::require(leading != 0, ErrorKind::value, "lfilter: a[0] is zero.");
  const Array taps = in_double(numerator) / leading;
  const Array feedback = in_double(slice(denominator, 0, 1, denominator.shape(0) - 1)) / leading;
  const Array lines = in_double(moveaxis(x, along, -1));
  const Size& length = lines.shape(-1);
  const Size order = max_size(taps.shape(0) - 1, feedback.shape(0));
  const auto restored = [&](const Array& y) { return moveaxis(astype(y, dtype), -1, along); };

  Array y = convolved(lines, taps, 0, length);
  Array state;
  if (zi.defined()) {
    state = moveaxis(in_double(checked_state(zi, x.shape(), along, order)), along, -1);
    state = unslice(state, -1, 0, length + order);
    y = y + slice(state, -1, 0, length);
  }
  y = feedback.shape(0) == 0 ? y : detail::recurrence(feedback, y);
  if (!zi.defined()) {
    return {restored(y), {}};
  }
  const Array owed = slice(state, -1, length, order) + convolved(lines, taps, length, order);
  return {restored(y), restored(owed - convolved(y, feedback, length - 1, order))};
}

}  // namespace

Array lfilter(const Array& b, const Array& a, const Array& x, int axis) {
  return filter(b, a, x, axis, {}).y;
}

Filtered lfilter(const Array& b, const Array& a, const Array& x, int axis, const Array& zi) {
  return filter(b, a, x, axis, zi);
}

}  // namespace pullback::signal
