// Settles what `analysis/degrees.h` leaves unknown, by looking into branches and loops, and by
// trying to transpose other operations.
#pragma once

#include "pullback/analysis/degrees.h"

namespace pullback::detail {

// Those of the outputs, from those of the inputs. The graph is traced, and none of it runs.
Degrees degrees_of(const Graph& graph, const Degrees& inputs);

// Raises each of `degrees` to its counterpart in `more`, and returns whether that changed any.
bool raise_to(Degrees& degrees, const Degrees& more);

// An operation whose outputs have the degrees that its graphs give them.
class PassesDegrees {
 public:
  // Entries past the last output are ignored.
  [[nodiscard]] virtual Degrees degrees(const Degrees& inputs) const = 0;

 protected:
  ~PassesDegrees() = default;
};

}  // namespace pullback::detail
