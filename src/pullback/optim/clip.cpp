#include "pullback/optim/clip.h"

#include <cmath>
#include <limits>

#include "pullback/graph/parts.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/size.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::optim {
namespace {

Array sum_of_squares(const Arrays& grads, const Array& unit) {
  Array total = 0.0;
  for (const Array& grad : grads) {
    total = total + sum(square(astype(grad, DType::float64) / unit));
  }
  return total;
}

// The largest mean magnitude. No element is more than its array's length times that.
Array typical_magnitude(const Arrays& grads, Array at_least) {
  for (const Array& grad : grads) {
    const Size count = max_size(element_count(grad.shape()), 1);
    at_least = maximum(at_least, sum(abs(astype(grad, DType::float64)) / count));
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

  const Arrays parts = detail::split_parts(grads);
  Array unit = stop_gradient(limit);
  Array squares = sum_of_squares(parts, unit);
  if (!squares.has_value() || std::isinf(squares.peek().item<double>())) {
    unit = typical_magnitude(parts, limit);
    squares = sum_of_squares(parts, unit);
  }
  const Array factor = limit / unit / sqrt(maximum(squares, square(limit / unit)));

  Arrays clipped;
  clipped.reserve(parts.size());
  for (const Array& grad : parts) {
    // The factor stays in float64, since it may be too small for float32.
    clipped.push_back(astype(grad * factor, result_type({grad, 1.0})));
  }
  return detail::Parts(grads).join(clipped);
}

}  // namespace pullback::optim
