#include "pullback/core/chain_product.h"

#include <cmath>
#include <vector>

#include "pullback/core/matrix_product.h"

namespace pullback::detail {
namespace {

template <class T, class F>
void for_each_element(Matrix<T> x, const F& f) {
  for (Index row = 0; row < x.rows; ++row) {
    for (Index column = 0; column < x.columns; ++column) {
      f(row, column);
    }
  }
}

// The stride of an axis of one element is arbitrary, but the library looks at it.
template <class T>
Matrix<T> tidied(Matrix<T> x) {
  x.column_stride = x.columns > 1 ? x.column_stride : 1;
  x.row_stride = x.rows > 1 ? x.row_stride : x.columns * x.column_stride;
  return x;
}

template <class T>
Matrix<T> in_room(Matrix<T> like, std::vector<T>& room) {
  room.resize(like.rows * like.columns);
  return Matrix<T>::row_major(room.data(), like.rows, like.columns);
}

template <class T>
Matrix<T> for_library(Matrix<T> x, std::vector<T>& room) {
  if (x.suits_blas()) {
    return x;
  }
  const Matrix<T> copy = in_room(x, room);
  for_each_element(x, [&](Index i, Index j) { copy(i, j) = x(i, j); });
  return copy;
}

}  // namespace

template <class T>
void let_zeros_win(Matrix<T> a, Matrix<T> b, Matrix<T> c) {
  if ((c.column_stride == 1 || c.row_stride == 1) && !blas::has_nan(c)) {
    return;
  }
  for_each_element(c, [&](Index i, Index j) {
    if (std::isnan(c(i, j))) {
      double total = 0;
      for (Index k = 0; k < a.columns && !std::isnan(total); ++k) {
        total += a(i, k) == 0 || b(k, j) == 0 ? 0 : a(i, k) * b(k, j);
      }
      c(i, j) = static_cast<T>(total);
    }
  });
}

template <class T>
bool multiply_strided(Matrix<T> a, Matrix<T> b, Matrix<T> c, bool adds, NanPolicy policy) {
  std::vector<T> rooms[3];
  a = for_library(tidied(a), rooms[0]);
  b = for_library(tidied(b), rooms[1]);
  c = tidied(c);
  const bool is_direct = c.suits_blas() && !(adds && policy == NanPolicy::zero_wins);
  const Matrix<T> product = is_direct ? c : in_room(c, rooms[2]);
  const bool may_hold_nan = blas::multiply(1, a, b, is_direct && adds ? 1 : 0, product);
  if (may_hold_nan && policy == NanPolicy::zero_wins) {
    let_zeros_win(a, b, product);
  }
  if (!is_direct) {
    for_each_element(
        c, [&](Index i, Index j) { c(i, j) = adds ? c(i, j) + product(i, j) : product(i, j); });
  }
  return may_hold_nan && policy == NanPolicy::report && blas::has_nan(product);
}

template bool multiply_strided(Matrix<float>, Matrix<float>, Matrix<float>, bool, NanPolicy);
template bool multiply_strided(Matrix<double>, Matrix<double>, Matrix<double>, bool, NanPolicy);
template void let_zeros_win(Matrix<float>, Matrix<float>, Matrix<float>);
template void let_zeros_win(Matrix<double>, Matrix<double>, Matrix<double>);

}  // namespace pullback::detail
