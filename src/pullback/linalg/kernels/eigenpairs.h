// What the derivatives of a general eigenproblem need. It all comes from the Schur form, a value at
// a time, so that a defective value spoils no other.
#pragma once

#include "pullback/linalg/kernels/schur.h"

namespace pullback::linalg::detail::dense {

// Each has a column for each eigenvalue.
struct Eigenpairs {
  // Unit vectors x, and y with y^H x = 1. Both are zero if the value is defective.
  View right;
  View left;
  // Rows. The value's place in the Schur form, or -1 if its vector has no derivative.
  View places;
  // Equal for values that are repeated.
  View clusters;
  // The order from which the value has no derivative. Its vector loses them one order sooner.
  View lost_orders;
};

// `values` is a row of the eigenvalues, in any order, of a matrix that was rounded to `rounding`.
void find_eigenpairs(const Schur& form, const Dense& values, double rounding,
                     const Eigenpairs& out);

// Column j of the result solves (A - w) x = r_j, if that has a solution, where w is the eigenvalue
// at places[j]. It is a pseudoinverse in the Schur form's coordinates, and zero without a place.
Dense solve_shifted(const Schur& form, const Dense& places, const Dense& r);

// As `first_lost_order`, for a value whose neighbour is `gap` away, as a share of the matrix.
// Derivative k has terms of size condition (condition / gap)^k, which may have to cancel.
double lost_order_at(double gap, double rounding, double condition = 1);

}  // namespace pullback::linalg::detail::dense
