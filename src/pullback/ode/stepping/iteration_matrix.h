// The matrix W = I / (gamma h) - J of a Rosenbrock step.
//
// The Jacobian J of a differentiated system is block triangular, with that of f in every diagonal
// block, so one factorisation of y's size serves all the blocks.
#pragma once

#include "pullback/ode/stepping/group.h"
#include "pullback/ode/stepping/lane_lu.h"

namespace pullback::detail::integration {

class IterationMatrix {
 public:
  // `t` and `y` are where the start of each step will be found.
  IterationMatrix(Group& group, const PerLane& t, const double* y);

  // `diagonal` is 1 / (gamma h).
  void factor(const PerLane& diagonal, Mask lanes);
  void solve(double* x, Mask lanes);
  void solve_transposed(double* x, Mask lanes);
  // Those of the first block.
  [[nodiscard]] const LaneLu& factors() const { return lu_; }
  // The error of a solve whose answer is known, relative to the `sizes` of the states.
  double lost_digits(int lane, FunctionRef<double(Index)> sizes);

 private:
  void find_jacobian(Mask lanes);
  void fill_columns(Mask lanes);
  void fill_band(Mask lanes);
  [[nodiscard]] bool band_holds_all(Mask lanes, bool is_relative);
  // Sets `product_` to J times `direction_`.
  void multiply(Mask lanes);
  // In the lanes that do without J.
  void clear_product(Mask lanes) const;

  Group& group_;
  const PerLane& t_;
  const double* y_;
  LaneLu lu_;
  PerLane diagonal_;
  PerLane fastest_;  // The largest element on the diagonal of J.
  Rows direction_;
  Rows product_;
};

}  // namespace pullback::detail::integration
