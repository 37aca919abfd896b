// Principal square roots and logarithms, from the Schur form.
#pragma once

#include "pullback/linalg/kernels/schur.h"

namespace pullback::linalg::detail::dense {

struct BranchOptions {
  // Whether an eigenvalue may lie on the negative axis. It then counts as above it.
  bool is_complex = false;
  // The epsilon of the dtype that the matrix came in.
  double rounding = 0;
};

// Turns the Schur form of A into that of its root, and says whether A is singular to rounding.
Status take_square_root(Schur& form, const BranchOptions& options, bool& is_singular);

// Whether A has a logarithm. It settles the side of the eigenvalues on the negative axis.
Status prepare_logarithm(Schur& form, const BranchOptions& options);
// Of a triangle that has passed that. The second is the derivative along `direction`.
Dense triangular_logarithm(const Dense& t);
Dense triangular_logarithm_slope(const Dense& t, Dense direction);

}  // namespace pullback::linalg::detail::dense
