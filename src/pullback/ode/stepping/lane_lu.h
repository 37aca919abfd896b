// LU factors of a dense or banded matrix for every lane, each lane with its own pivots.
#pragma once

#include <vector>

#include "pullback/ode/lanes/rows.h"

namespace pullback::detail::integration {

class LaneLu {
 public:
  // No element lies more than `band` places from the diagonal. A band of size - 1 is dense, and
  // stored in row-major order.
  LaneLu(Index size, Index band, int width);

  // How many rows of storage that takes.
  static Index storage(Index size, Index band);

  [[nodiscard]] bool is_dense() const { return band == size - 1; }
  [[nodiscard]] double* at(Index row, Index column) const {
    return elements.row(origin_ + row * stride_ + column);
  }

  // In place, for a matrix that is `shift` on the diagonal less a Jacobian. A singular matrix gives
  // solutions that are not finite.
  void factor(const PerLane& shift);
  void solve(double* x) const;
  void solve_transposed(double* x) const;

  Index size;
  Index band;
  int width;
  Rows elements;
  std::vector<Index> pivots;  // For each column and lane, the row that was swapped in.
  // For each column, the lanes in which it shows an eigenvalue of the Jacobian beyond the shift.
  std::vector<Mask> growing;
  Mask any_growing = 0;

 private:
  Index stride_;
  Index origin_;
};

}  // namespace pullback::detail::integration
