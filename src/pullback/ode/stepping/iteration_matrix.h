// The matrix W = M / (gamma h) - J of a Rosenbrock step. M is the identity, with a zero for each
// algebraic state.
//
// The Jacobian J of a differentiated system is block triangular, with that of f in every diagonal
// block, so one factorisation of y's size serves all the blocks.
#pragma once

#include "pullback/ode/stepping/group.h"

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
  [[nodiscard]] const sparse::detail::LinearSolver& factors() const { return solver_; }

  // Whether a state's pivot shows an eigenvalue of J beyond the diagonal.
  [[nodiscard]] bool shows_growth(Index state, int lane) const {
    return jacobian_.diagonal[state] >= 0 &&
           solver_.inverse_pivot(state, lane) * diagonal_[lane] < 0;
  }
  // About the size of J's largest eigenvalue, from its loops through one state or two.
  [[nodiscard]] double fastest_rate(int lane) const;
  // The error of a solve whose answer is known, relative to the `sizes` of the states.
  double lost_digits(int lane, FunctionRef<double(Index)> sizes);

 private:
  // Sets `product_` to J times `direction_`.
  void multiply(Mask lanes);
  // In the lanes that do without J.
  void clear_product(Mask lanes) const;

  Group& group_;
  const JacobianPattern& jacobian_;
  const PerLane& t_;
  const double* y_;
  Rows entries_;
  sparse::detail::LinearSolver solver_;
  PerLane diagonal_;
  Rows direction_;
  Rows product_;
};

}  // namespace pullback::detail::integration
