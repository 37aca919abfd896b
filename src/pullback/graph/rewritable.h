// Changing the graphs that an operation holds.
#pragma once

#include "pullback/graph/graph.h"

namespace pullback::detail {

class Rewritable {
 public:
  using Replay = FunctionRef<Arrays(const Graph&, const Arrays&)>;

  // The operation, applied with `rewrite` in place of a replay of each of its graphs.
  [[nodiscard]] virtual Arrays rewritten(const Arrays& inputs, Replay rewrite) const = 0;

 protected:
  ~Rewritable() = default;
};

}  // namespace pullback::detail
