#pragma once

#include "pullback/graph/op.h"

namespace pullback::detail {

// A mixin beside `Op`, for a `long_running` one that passes its inputs on to a graph. The graph
// can update an array in place only if it is that array's one holder.
class Consumer {
 public:
  // `evaluate`, on inputs that the caller has let go of.
  [[nodiscard]] virtual Tensors consume(Tensors inputs, const TensorTypes& types) const = 0;

 protected:
  ~Consumer() = default;
};

}  // namespace pullback::detail
