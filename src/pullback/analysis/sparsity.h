// Which elements of a linear function's result depend on which of its argument. It is read from the
// program, so it holds for all values of the other inputs. Only a constant's zeros count as zero.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pullback/graph/graph.h"
#include "pullback/graph/sparsity_rules.h"

namespace pullback::detail {

// Row i has the sorted `columns` from starts[i] to before starts[i + 1].
struct Incidence {
  std::vector<std::int64_t> starts;
  std::vector<std::int64_t> columns;
};

// For the first output of `graph` and its last input, which have fixed sizes. An operation that
// cannot be seen into joins all its inputs to all its outputs. Nothing if there would be more than
// `most_entries`.
std::optional<Incidence> find_incidence(const Graph& graph, std::int64_t most_entries);

}  // namespace pullback::detail
