// Sparse matrices: a pattern that is fixed, and values that may be traced.
#pragma once

#include <array>
#include <cstdint>

#include "pullback/sparse/pattern.h"

namespace pullback::sparse {

class Matrix {
 public:
  // `values` has one number for each entry of the pattern. Integers become float64.
  Matrix(PatternPtr pattern, const Array& values);

  [[nodiscard]] const PatternPtr& pattern() const { return pattern_; }
  [[nodiscard]] const Array& values() const { return values_; }
  [[nodiscard]] Dims shape() const { return {pattern_->height, pattern_->width}; }
  [[nodiscard]] std::int64_t nnz() const { return pattern_->size(); }

  [[nodiscard]] Matrix transposed() const;
  [[nodiscard]] Array diagonal() const;
  [[nodiscard]] Array todense() const;

 private:
  PatternPtr pattern_;
  Array values_;
};

// Value k goes to (rows[k], columns[k]), and those at one position add. The positions must not be
// traced. One value stands for all.
Matrix matrix(const Array& values, const Array& rows, const Array& columns, const Dims& shape);
// It keeps the elements that are not zero, or all of them if `dense` is traced.
Matrix asmatrix(const Array& dense);
Matrix eye(std::int64_t n);
Matrix diags(const Array& values);
Matrix kron(const Matrix& a, const Matrix& b);

// An array is a vector, a matrix or a batch of matrices.
Array matmul(const Matrix& a, const Array& b);
Array matmul(const Array& a, const Matrix& b);
Matrix matmul(const Matrix& a, const Matrix& b);

// The pattern of a result holds those of the operands, whatever cancels.
Matrix operator+(const Matrix& a, const Matrix& b);
Matrix operator-(const Matrix& a, const Matrix& b);
Matrix operator-(const Matrix& a);
Matrix operator*(const Array& scalar, const Matrix& a);
Matrix operator*(const Matrix& a, const Array& scalar);
Matrix operator/(const Matrix& a, const Array& scalar);

namespace detail {

// The matrix that has the `values` of the positions that were merged.
Matrix merged_matrix(const Pattern::Merged& merged, const Array& values);

}  // namespace detail
}  // namespace pullback::sparse
