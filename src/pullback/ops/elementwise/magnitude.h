#pragma once

#include "pullback/graph/array.h"

namespace pullback::detail {

// A mixin beside `Op`, for an operation with a kink at zero whose square is smooth there. Squaring
// its output squares its inputs instead: through the kink, the curvature at zero would come out 0.
class Magnitude {
 public:
  [[nodiscard]] virtual Array squared(const Arrays& inputs) const = 0;

 protected:
  Magnitude() = default;
  ~Magnitude() = default;
};

}  // namespace pullback::detail
