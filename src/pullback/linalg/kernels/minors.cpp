#include "pullback/linalg/kernels/minors.h"

#include "pullback/core/host.h"
#include "pullback/linalg/kernels/blocked.h"
#include "pullback/linalg/kernels/lapack.h"
#include "pullback/linalg/kernels/small_lu.h"

namespace pullback::linalg::detail {
namespace {

using blocked::Level3;
using blocked::Passes;
using blocked::Workspace;

// The sign of the determinant of an orthogonal matrix.
template <class T>
double orientation(Matrix<T> q) {
  const Workspace<T> copy(q.rows, q.rows);
  const Workspace<T> swaps(1, q.rows);
  Passes<T>::copy(q, copy);
  Level3<T>::lu(copy, swaps);
  return determinant<T>(copy, swaps) < 0 ? -1 : 1;
}

// At a diagonal matrix, each term of a derivative of the determinant takes one element from each
// direction, in distinct rows and a permutation of the same columns, and the diagonal elsewhere.
// The gradient's own element counts as that of direction 0.
template <class T>
class DiagonalExpansion {
 public:
  DiagonalExpansion(Matrix<T> diagonal, const std::vector<Workspace<T>>& directions, Matrix<T> out)
      : diagonal_(diagonal), directions_(directions), out_(out) {}

  void run(double sign) {
    LongProduct all;
    all.multiply(sign);
    Index zeros = 0;
    for (Index i = 0; i < diagonal_.columns; ++i) {
      zeros += diagonal_(0, i) == 0 ? 1 : 0;
      all.multiply(diagonal_(0, i) == 0 ? 1 : diagonal_(0, i));
    }
    Passes<T>::fill(out_, 0);
    choose_rows(all, zeros);
  }

 private:
  // `rest` is the product of the diagonal outside `rows_`, apart from its `zeros`.
  void choose_rows(const LongProduct& rest, Index zeros) {
    if (rows_.size() > directions_.size()) {
      if (zeros == 0) {
        columns_ = rows_;
        choose_columns(1, rest.value());
      }
      return;
    }
    pullback::detail::host::poll_interrupt();
    for (Index row = 0; row < diagonal_.columns; ++row) {
      if (std::find(rows_.begin(), rows_.end(), row) == rows_.end()) {
        const bool is_zero = diagonal_(0, row) == 0;
        LongProduct others = rest;
        others.divide(is_zero ? 1 : diagonal_(0, row));
        rows_.push_back(row);
        choose_rows(others, zeros - (is_zero ? 1 : 0));
        rows_.pop_back();
      }
    }
  }

  // Direction `next` takes each column that is still free: its own, a later one's, or the first.
  void choose_columns(std::size_t next, double term) {
    if (next == rows_.size()) {
      out_(rows_[0], columns_[0]) += static_cast<T>(term);
      return;
    }
    for (std::size_t other = next; other <= rows_.size(); ++other) {
      std::swap(columns_[next], columns_[other % rows_.size()]);
      const double element = directions_[next - 1](rows_[next], columns_[next]);
      choose_columns(next + 1, (other == next ? term : -term) * element);
      std::swap(columns_[next], columns_[other % rows_.size()]);
    }
  }

  Matrix<T> diagonal_;
  const std::vector<Workspace<T>>& directions_;
  Matrix<T> out_;
  std::vector<Index> rows_;
  std::vector<Index> columns_;
};

}  // namespace

template <class T>
T determinant(Matrix<T> lu, Matrix<T> swaps) {
  const double sign = lu.empty() ? 1 : small::permutation_sign(swaps);
  double plain = sign;
  bool in_range = true;
  for (Index i = 0; i < lu.rows; ++i) {
    plain *= lu(i, i);
    in_range = in_range && std::isnormal(plain);
  }
  if (in_range) {
    return static_cast<T>(plain);
  }
  LongProduct product;
  product.multiply(sign);
  for (Index i = 0; i < lu.rows; ++i) {
    product.multiply(lu(i, i));
  }
  return static_cast<T>(product.value() + 0.0);
}

// adj(A)^T = det(P) P L^-T adj(U)^T. Multiplying the inverse by the determinant is accurate however
// ill-conditioned A is (Stewart 1998), so only a determinant out of range needs the slow way.
template <class T>
void cofactors(Matrix<T> lu, Matrix<T> swaps, Matrix<T> out) {
  const T value = determinant(lu, swaps);
  if (value == 0 || std::fpclassify(value) == FP_SUBNORMAL) {
    small::triangular_cofactors(lu, small::permutation_sign(swaps), out);
  } else {
    Passes<T>::fill(out, 0);
    for (Index i = 0; i < lu.rows; ++i) {
      out(i, i) = value;
    }
    Level3<T>::solve(lu.transposed(), {.lower = true}, out);
  }
  Level3<T>::solve(lu.transposed(), {.lower = false, .unit_diagonal = true}, out);
  small::permute(swaps, true, out);
}

// det(U (S + X) V^T) = det(U) det(V) det(S + X), so the work is done at the diagonal S.
template <class T>
void cofactor_derivative(Matrix<T> a, std::span<const Matrix<T>> directions, Matrix<T> out) {
  if (std::any_of(directions.begin(), directions.end(), Passes<T>::is_zero)) {
    Passes<T>::fill(out, 0);
    return;
  }
  const Index n = a.rows;
  const Workspace<T> values(1, n);
  const Workspace<T> u(n, n);
  const Workspace<T> vh(n, n);
  const Workspace<T> spare(n, n);
  Lapack<T>::svd(a, values, u, vh);
  std::vector<Workspace<T>> rotated;
  for (const Matrix<T>& direction : directions) {
    blocked::multiply<T>(1, u.transposed(), direction, 0, spare);
    blocked::multiply<T>(1, spare, vh.transposed(), 0, rotated.emplace_back(n, n));
  }
  DiagonalExpansion<T>(values, rotated, out).run(orientation<T>(u) * orientation<T>(vh));
  blocked::multiply<T>(1, u, out, 0, spare);
  blocked::multiply<T>(1, spare, vh, 0, out);
}

template float determinant(Matrix<float>, Matrix<float>);
template double determinant(Matrix<double>, Matrix<double>);
template void cofactors(Matrix<float>, Matrix<float>, Matrix<float>);
template void cofactors(Matrix<double>, Matrix<double>, Matrix<double>);
template void cofactor_derivative(Matrix<float>, std::span<const Matrix<float>>, Matrix<float>);
template void cofactor_derivative(Matrix<double>, std::span<const Matrix<double>>, Matrix<double>);

}  // namespace pullback::linalg::detail
