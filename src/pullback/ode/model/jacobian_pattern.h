// The sparsity of f's Jacobian in y, under any modes, and what the stiff method makes of it.
#pragma once

#include <optional>
#include <vector>

#include "pullback/sparse/colouring.h"
#include "pullback/sparse/kernels/linear_solver.h"

namespace pullback::detail::integration {

struct JacobianPattern {
  // `algebraic` has the states whose equations are constraints.
  JacobianPattern(sparse::detail::Sparsity found, const std::vector<Index>& algebraic);

  // It has the diagonal entry of each differential state, whether f does or not.
  sparse::detail::Sparsity sparsity;
  sparse::detail::Colouring colouring;
  std::shared_ptr<const sparse::detail::LuPlan> plan;
  std::vector<Index> diagonal;  // -1 for an algebraic state.

  // The slopes of the constraints in the algebraic states, and the entry that each of those is.
  sparse::PatternPtr constraints;
  std::vector<Index> constraint_entries;

  [[nodiscard]] const sparse::Pattern& pattern() const { return *sparsity.pattern; }
};

}  // namespace pullback::detail::integration
