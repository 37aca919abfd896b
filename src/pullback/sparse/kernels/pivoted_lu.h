// L U with partial pivoting, by Eigen's SparseLU, for a matrix whose diagonal will not serve.
#pragma once

#include <memory>

#include "pullback/sparse/kernels/ordering.h"

namespace pullback::sparse::detail {

class PivotedLu {
 public:
  // The pattern must outlive it, and have a row for each column to pivot on.
  explicit PivotedLu(const Pattern& pattern);
  PivotedLu(const PivotedLu&) = delete;
  PivotedLu& operator=(const PivotedLu&) = delete;
  ~PivotedLu();

  // Entry k is values[k * stride].
  void factor(const double* values, Index stride);
  // In place. It gives NaN if the matrix was singular.
  void solve(double* x, Index stride, bool transposed) const;

 private:
  struct Factors;

  const Pattern& pattern_;
  std::unique_ptr<Factors> factors_;
};

}  // namespace pullback::sparse::detail
