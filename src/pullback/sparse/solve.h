// Linear systems with a sparse matrix. Each derivative costs about what the factors do.
#pragma once

#include "pullback/sparse/matrix.h"

namespace pullback::sparse {

// The x with a x = b, by L U. `b` is a vector, or has one in each column. Raises LinAlgError if `a`
// is not finite, or singular to the precision of its dtype, or if no x that satisfies it is found.
Array solve(const Matrix& a, const Array& b);

class Cholesky {
 public:
  // From the parts of another. Should `matrix` have changed, it is factored again.
  Cholesky(Matrix matrix, Array token) : matrix_(std::move(matrix)), token_(std::move(token)) {}

  [[nodiscard]] Array solve(const Array& b) const;
  [[nodiscard]] Array logdet() const;
  [[nodiscard]] Array inverse_diagonal() const;

  // The matrix that was factored, and what its factors travel with.
  [[nodiscard]] const Matrix& matrix() const { return matrix_; }
  [[nodiscard]] const Array& token() const { return token_; }

 private:
  Matrix matrix_;
  Array token_;
};

// The factors of (a + a^T) / 2. Raises LinAlgError unless `a` is finite, near to symmetric and
// positive definite to the precision of its dtype.
Cholesky cholesky(const Matrix& a);

namespace detail {

// The same, with messages that begin with `caller`.
Cholesky cholesky_for(const char* caller, const Matrix& a);

}  // namespace detail

}  // namespace pullback::sparse
