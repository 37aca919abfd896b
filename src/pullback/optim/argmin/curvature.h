// The Hessian of one block, factored as it is or after a shift that makes it positive definite.
#pragma once

#include "pullback/optim/argmin/objective.h"
#include "pullback/sparse/kernels/factors.h"

namespace pullback::detail::descent {

class Curvature {
 public:
  // `accuracy` is the relative error of the entries.
  Curvature(const Block& block, double accuracy) : block_(block), accuracy_(accuracy) {}

  // Whether the matrix is positive definite.
  bool factor(const Vector& entries);
  // Factors H + shift S^-2, with a shift of a few times the least that will do. The diagonal S
  // balances H. `lengths` stand in for it in the rows that are zero.
  bool factor_shifted(const Vector& entries, Vector lengths);

  // With the last factors, in place.
  void solve(Vector& x) const;
  // v^T H v, or with `absolute` the sum of the sizes of its terms.
  [[nodiscard]] double along(const Vector& entries, const Vector& v, bool absolute = false) const;
  [[nodiscard]] double diagonal(const Vector& entries, Index i) const {
    return entries[block_.pattern->find(i, i)];
  }

  // After `factor_shifted`: a v with v^T H v < 0, or nothing if none is found.
  [[nodiscard]] Vector falling_direction(const Vector& entries) const;
  // After `factor`: a direction that leans to those of least curvature, relative to the diagonal.
  void find_weak_direction(const Vector& entries, Vector& v) const;
  // After `factor`: whether the matrix can be told from a singular one.
  bool is_sound(const Vector& entries);
  // After `is_sound`: the sum of H_ii (H^-1)_ii, by which the relative error of the entries grows
  // in the log determinant. Far below `limit` it is only an estimate.
  [[nodiscard]] double inflation(const Vector& entries, double limit) const;
  // After `factor_shifted`: whether the shift was too small to hide any clearly negative curvature.
  [[nodiscard]] bool is_barely_shifted() const { return shift_ * shift_ < accuracy_; }

  // The last ones, if the block is not dense.
  std::shared_ptr<const sparse::detail::Factors> factors;
  Index culprit = 0;  // The unknown at which the matrix itself last failed.

 private:
  // Returns the unknown at which it fails, or -1.
  Index factor_plainly(const Vector& entries);
  void balance(const Vector& entries);

  const Block& block_;
  double accuracy_;
  Vector lower_;  // Of a dense block: L D L^T by rows, with D on the diagonal.
  Vector scales_;
  double shift_ = 1;
  double dense_inflation_ = 0;
};

}  // namespace pullback::detail::descent
