// L D U or L D L^T of a sparse matrix, front by front, with the pivots on the diagonal.
#pragma once

#include <memory>

#include "pullback/sparse/kernels/fronts.h"

namespace pullback::sparse::detail {

// What follows from the pattern alone.
struct SupernodalPlan {
  // `symmetric` has an entry wherever `pattern` or its transpose does, once row rows[j] of
  // `pattern` has been moved to row j.
  SupernodalPlan(const Pattern& pattern, const Numbers& rows, const Pattern& symmetric,
                 const EliminationTree& tree);

  Fronts fronts;
  Numbers row_order;  // The row of each pivot. Its column is in `fronts.order`.
  // Where each entry goes. Those from `panel_size` on are above the diagonal.
  Numbers slots;
  Numbers diagonal;  // The entry of each pivot.
};

class SupernodalFactors {
 public:
  // The plan must outlive them.
  SupernodalFactors(const SupernodalPlan& plan, bool is_symmetric);

  // Entry k of the matrix is values[k * stride], here and below. Returns the sum over the pivots of
  // the ratio of |L||D||U| to the matrix, on the diagonal.
  double factor(const double* values, Index stride);
  // For a symmetric matrix. Returns the unknown whose pivot is not positive, or -1.
  Index factor_symmetric(const double* values);

  // In place. Safe from several threads.
  void solve(double* x, Index stride, bool transposed) const;

  [[nodiscard]] const SupernodalPlan& plan() const { return plan_; }
  // The panels of L, with D on the diagonal.
  [[nodiscard]] double* lower() const { return panels_.mutable_data<double>(); }
  // The reciprocal of an unknown's pivot.
  [[nodiscard]] double inverse_pivot(Index unknown) const {
    return inverse_pivots_[plan_.fronts.places[unknown]];
  }

 private:
  [[nodiscard]] double* upper() const {
    return lower() + (is_symmetric_ ? 0 : plan_.fronts.panel_size);
  }
  // Returns the first place for which `eliminate_front` does not give -1.
  template <class Eliminate>
  Index for_each_front(const Eliminate& eliminate_front);

  const SupernodalPlan& plan_;
  bool is_symmetric_;
  Tensor panels_;
  std::vector<double> inverse_pivots_;
};

}  // namespace pullback::sparse::detail
