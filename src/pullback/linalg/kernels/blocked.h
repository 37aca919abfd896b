// Passes and level-3 operations on one large matrix of floats or doubles, divided over the pool.
// Where BLAS is involved the matrices must suit it.
#pragma once

#include <vector>

#include "pullback/core/matrix_product.h"
#include "pullback/linalg/kernels/small.h"

namespace pullback::linalg::detail::blocked {

using pullback::detail::for_each_range;
using pullback::detail::blas::multiply;

// Recursive algorithms cut at the same place, so that their diagonal blocks coincide.
constexpr Index first_half(Index n) { return (n + 15) / 16 * 8; }

// `add_lower_product` also writes above the diagonal, within diagonal blocks up to this size.
inline constexpr Index full_block = 64;

// The four blocks of a square matrix.
template <class T>
struct Quadrants {
  explicit Quadrants(Matrix<T> x) {
    const Index first = first_half(x.rows);
    const Index second = x.rows - first;
    top = x.block(0, 0, first, first);
    above = x.block(0, first, first, second);
    below = x.block(first, 0, second, first);
    bottom = x.block(first, first, second, second);
  }

  Matrix<T> top;
  Matrix<T> above;
  Matrix<T> below;
  Matrix<T> bottom;
};

// A column-major matrix that owns its elements.
template <class T>
class Workspace : public Matrix<T> {
 public:
  Workspace(Index rows, Index columns) : storage_(Tensor::empty(dtype_of<T>(), {columns, rows})) {
    Matrix<T>::operator=({storage_.mutable_data<T>(), rows, columns, 1, rows});
  }

 private:
  Tensor storage_;
};

template <class T>
struct Passes {
  // Between any two layouts.
  static void copy(Matrix<T> source, Matrix<T> target);
  static void fill(Matrix<T> x, T value);
  static bool is_zero(Matrix<T> x);

  // The row-major `target` gets `scale` times the lower triangle of `source`, and zeros above.
  static void copy_lower(Matrix<T> source, T scale, Matrix<T> target);
  // The same for (source + source^T) / 2. Returns whether |source[i, j] - source[j, i]| is at most
  // bounds[i] bounds[j] throughout.
  static bool copy_symmetric_part(Matrix<T> source, const std::vector<T>& bounds, Matrix<T> target);
};

template <class T>
struct Level3 {
  // b = t^-1 b.
  static void solve(Matrix<T> t, Triangle triangle, Matrix<T> b);
  // The same, but a column of zeros stays zero whatever `t` holds, as in `chain`.
  static void solve_keeping_zeros(Matrix<T> t, Triangle triangle, Matrix<T> b);
  // tril(c) += alpha tril(a b). SciPy's tables lack gemmt.
  static void add_lower_product(double alpha, Matrix<T> a, Matrix<T> b, Matrix<T> c);
  // As `small::lu`, for a column-major matrix.
  static void lu(Matrix<T> a, Matrix<T> swaps);
};

}  // namespace pullback::linalg::detail::blocked
