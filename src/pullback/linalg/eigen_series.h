// What the derivatives of all the eigenproblems share.
#pragma once

#include "pullback/linalg/guard.h"
#include "pullback/linalg/inner_products.h"

namespace pullback::linalg::detail {

// Rayleigh and Schrodinger's series for simple eigenpairs, column by column. With a change D and
//   R_k = D Z_(k-1) - sum over 0 < l < k of Z_(k-l) w_l,
// the terms are w_k = y^H R_k and any Z_k with (A - w_0) Z_k = Z_0 w_k - R_k. The sum of those is
// an eigenvector of some length and phase, which `with_length_kept` and `with_phase_kept` then fix.
struct EigenSeries {
  // Z_0, and y with y^H Z_0 = 1.
  Array right;
  Array left;
  // From Z to D Z.
  FunctionRef<Array(const Array&)> change;
  // From r to one x with (A - w_0) x = r.
  FunctionRef<Array(const Array&)> solve;

  [[nodiscard]] Array value_term(int order) const;
  [[nodiscard]] Array vector_term(int order) const;
};

// These leave the numbers of the columns `z` as they are, and scale their derivatives: to keep the
// norm, or to keep real the component whose row is in `anchors`.
Array with_length_kept(const Array& z);
Array with_phase_kept(const Array& z, const Array& anchors);
// The row of factors by which the second multiplies.
Array phases_kept(const Array& z, const Array& anchors);

// Each of the row of `terms` becomes the mean of those whose `keys` equal its own.
Array shared_among_ties(const Array& terms, const Array& keys);

// `guard_orders`, for each part of a complex array.
Array guard_parts(const Array& x, const Array& orders, const std::vector<Complaint>& complaints);

}  // namespace pullback::linalg::detail
