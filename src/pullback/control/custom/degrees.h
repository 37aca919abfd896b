// Proves a graph affine in some of its inputs, output by output, through branches and loops.
#pragma once

#include <cstdint>
#include <vector>

#include "pullback/graph/graph.h"

namespace pullback::detail {

// How a value depends on those inputs. What cannot be proved affine counts as `higher`.
enum class Degree : std::uint8_t { constant, affine, higher };
using Degrees = std::vector<Degree>;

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
