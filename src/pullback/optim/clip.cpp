#include "pullback/optim/clip.h"

#include <cmath>
#include <limits>
#include <optional>

#include "pullback/ops/arithmetic.h"
#include "pullback/ops/math.h"
#include "pullback/ops/reduce.h"
#include "pullback/ops/size.h"
#include "pullback/ops/sparse.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::optim {
namespace {

std::optional<sparse::Slices> stored_slices(const Array& x) {
  return x.is_traced() ? std::nullopt : sparse::slices(x);
}

// The elements that count towards the norm.
Array stored_values(const Array& x) {
  const auto slices = stored_slices(x);
  return slices ? slices->values : x;
}

Array scaled(const Array& x, const Array& factor) {
  auto slices = stored_slices(x);
  if (!slices) {
    return x * factor.with_weak(true);
  }
  slices->values = slices->values * factor.with_weak(true);
  return sparse::from_slices(*slices, x.shape(slices->axis));
}

Array sum_of_squares(const Arrays& grads, const Array& unit) {
  Array total = 0.0;
  for (const Array& grad : grads) {
    total = total + sum(square(astype(stored_values(grad), DType::float64) / unit));
  }
  return total;
}

Array largest_magnitude(const Arrays& grads, Array at_least) {
  for (const Array& grad : grads) {
    // The appended element gives an empty array a maximum.
    at_least = max(concat({ravel(abs(stored_values(grad))), at_least}));
  }
  return stop_gradient(at_least);
}

}  // namespace

// The factor is max_norm / max(norm, max_norm), in a unit in which no square overflows. Below the
// limit that unit is max_norm, so the factor is exactly 1 and the root is never taken at 0.
Arrays clip_by_global_norm(const Arrays& grads, const Array& max_norm) {
  if (max_norm.rank() != 0) {
    throw ShapeError("clip_by_global_norm: `max_norm` must be a scalar, but has shape ",
                     max_norm.shape(), ".");
  }
  detail::require(max_norm > 0, ErrorKind::value,
                  "clip_by_global_norm: `max_norm` must be positive, but is {}.", {max_norm});
  const Array limit = minimum(astype(max_norm, DType::float64), std::numeric_limits<double>::max());

  Array unit = stop_gradient(limit);
  Array squares = sum_of_squares(grads, unit);
  if (!squares.has_value() || std::isinf(squares.peek().item<double>())) {
    unit = largest_magnitude(grads, limit);
    squares = sum_of_squares(grads, unit);
  }
  const Array factor = limit / unit / sqrt(maximum(squares, square(limit / unit)));

  Arrays clipped;
  clipped.reserve(grads.size());
  for (const Array& grad : grads) {
    clipped.push_back(scaled(grad, factor));
  }
  return clipped;
}

}  // namespace pullback::optim
