// Which unknowns wait for which when a symmetric pattern is eliminated, and how much fills in.
#pragma once

#include "pullback/sparse/kernels/ordering.h"

namespace pullback::sparse::detail {

// Unknowns are numbered by their place in `order`, in which each subtree is a run.
struct EliminationTree {
  explicit EliminationTree(const Pattern& symmetric);

  Numbers order;
  Numbers parents;  // -1 for a root.
  Numbers below;    // The entries of each column of the factor, under its diagonal.
};

// The nodes of a forest, each after its children, and of those the one with the most `weights`
// under it first. A parent must have a higher number than its children.
Numbers postorder(const Numbers& parents, std::vector<double> weights);

}  // namespace pullback::sparse::detail
