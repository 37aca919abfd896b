// Views of one matrix, and of the matrices in the last two axes of a tensor.
#pragma once

#include <algorithm>
#include <cstdint>

#include "pullback/core/function_ref.h"
#include "pullback/core/tensor.h"

namespace pullback::detail {

using Index = std::int64_t;

// The most rows or columns that a matrix on SIMD lanes may have.
inline constexpr Index max_lane_extent = 16;

// It borrows its elements, and like a span does not pass its constness on to them.
template <class T>
struct Matrix {
  T* data = nullptr;
  Index rows = 0;
  Index columns = 0;
  Index row_stride = 0;
  Index column_stride = 1;

  static Matrix row_major(T* data, Index rows, Index columns) {
    return {data, rows, columns, columns, 1};
  }

  T& operator()(Index row, Index column) const {
    return data[row * row_stride + column * column_stride];
  }

  [[nodiscard]] Matrix transposed() const {
    return {data, columns, rows, column_stride, row_stride};
  }
  [[nodiscard]] Matrix block(Index row, Index column, Index height, Index width) const {
    return {data + row * row_stride + column * column_stride, height, width, row_stride,
            column_stride};
  }
  [[nodiscard]] Matrix some_rows(Index first, Index count) const {
    return block(first, 0, count, columns);
  }
  [[nodiscard]] Matrix some_columns(Index first, Index count) const {
    return block(0, first, rows, count);
  }
  [[nodiscard]] bool empty() const { return rows == 0 || columns == 0; }

  // Whether BLAS can read it as it lies. The stride of an axis of length 1 does not matter.
  [[nodiscard]] bool is_column_major() const {
    return (rows <= 1 || row_stride == 1) && (columns <= 1 || column_stride >= rows);
  }
  [[nodiscard]] bool suits_blas() const {
    return is_column_major() || transposed().is_column_major();
  }
  // Of a column-major matrix. It is never below 1 or `rows`, at which BLAS may end the process.
  [[nodiscard]] Index leading_dimension() const {
    return std::max<Index>(1, columns <= 1 ? rows : column_stride);
  }
};

// Where each member of a batch of matrices begins. It keeps the tensor alive.
class BatchLayout {
 public:
  explicit BatchLayout(Tensor tensor);

  [[nodiscard]] Index members() const { return members_; }
  [[nodiscard]] const Tensor& tensor() const { return tensor_; }
  [[nodiscard]] Index offset(Index member) const {
    return evenly_spaced_ ? member * spacing_ : uneven_offset(member);
  }

 private:
  [[nodiscard]] Index uneven_offset(Index member) const;

  Tensor tensor_;
  Index members_ = 1;
  Index spacing_ = 0;
  bool evenly_spaced_ = true;
};

// The matrices of a tensor of rank 2 or more, numbered in row-major order.
template <class T>
class Batch : public BatchLayout {
 public:
  explicit Batch(const Tensor& tensor)
      : BatchLayout(tensor),
        first_{tensor.mutable_data<T>(), tensor.dim(-2), tensor.dim(-1), tensor.stride(-2),
               tensor.stride(-1)} {}

  [[nodiscard]] Index rows() const { return first_.rows; }
  [[nodiscard]] Index columns() const { return first_.columns; }

  Matrix<T> operator[](Index member) const {
    Matrix<T> matrix = first_;
    matrix.data += offset(member);
    return matrix;
  }

 private:
  Matrix<T> first_;
};

// `tensor` if BLAS can read its matrices, and otherwise a copy in which members that shared their
// elements still do.
Tensor in_blas_layout(const Tensor& tensor);

// Runs `task(first, end)` on ranges that cover [0, count), over the pool if that pays for items
// of `flops` each. The ranges begin at multiples of `step`, and do not depend on the pool's size.
void for_each_range(Index count, double flops, Index step, FunctionRef<void(Index, Index)> task);

// Runs `task(member)` for each member. Large members take turns, so that each may use the pool.
void for_each_member(Index members, double flops, FunctionRef<void(Index)> task);

}  // namespace pullback::detail
