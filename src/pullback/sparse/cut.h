// A scalar program f(x) as g(z(x)), cut where its unknowns have been handed out to the data.
#pragma once

#include <optional>

#include "pullback/graph/graph.h"

namespace pullback::sparse::detail {

bool has_fixed_sizes(const pullback::detail::Graph& graph);

struct Cut {
  // From the program's inputs to the vector z, and then to what else g needs of x.
  pullback::detail::Graph inner;
  // From those, and then the program's inputs but x, to its result.
  pullback::detail::Graph outer;
  bool is_affine = true;  // Whether z is.
};

// z holds the last values that are affine in x, or in what a gather has spread. Nothing if a size
// is open, or if z would be x.
std::optional<Cut> cut_after_gathers(const pullback::detail::Graph& graph);

}  // namespace pullback::sparse::detail
