#pragma once

#include "pullback/core/tensor.h"

namespace pullback::detail {

// An operation that also derives from this is less accurate than its dtype, as an ODE solve is.
// `root` asks, to tell whether a Jacobian can be told from a singular one.
class Approximate {
 public:
  // From those of its inputs that are known. The others are undefined.
  [[nodiscard]] virtual double relative_accuracy(const Tensors& inputs) const = 0;

 protected:
  ~Approximate() = default;
};

}  // namespace pullback::detail
