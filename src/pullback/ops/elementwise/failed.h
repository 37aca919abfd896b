#pragma once

#include <limits>

#include "pullback/ops/elementwise/arithmetic.h"

namespace pullback::detail {

// `x` where `ok` holds. Elsewhere it is NaN and so are its derivatives, unless a mask makes the
// cotangent zero: then it adds nothing to a gradient.
inline Array nan_unless(const Array& ok, const Array& x) {
  const Array not_a_number = std::numeric_limits<double>::quiet_NaN();
  return where(ok, x, chain(x, not_a_number) + not_a_number);
}

}  // namespace pullback::detail
