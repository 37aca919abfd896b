// Textbook algorithms without branches on the numbers. The element type V is a float or double
// (the leaves of the blocked algorithms), a `Pack` (a batch on SIMD lanes) or a `Scalar` (a program
// being unrolled). Each works in place on matrices that are not empty.
#pragma once

#include <cmath>
#include <concepts>
#include <limits>

#include "pullback/core/matrix.h"
#include "pullback/ir/scalar.h"

namespace pullback::linalg::detail {

using pullback::detail::Index;
using pullback::detail::Matrix;
using pullback::detail::max_lane_extent;

struct Triangle {
  bool lower = true;
  bool unit_diagonal = false;

  [[nodiscard]] Triangle transposed() const { return {!lower, unit_diagonal}; }
};

constexpr double epsilon(DType dtype) {
  return dtype == DType::float32 ? std::numeric_limits<float>::epsilon()
                                 : std::numeric_limits<double>::epsilon();
}

namespace small {

using std::abs;
using std::sqrt;

inline constexpr double nan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double infinity = std::numeric_limits<double>::infinity();

template <std::floating_point T>
T select(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

template <std::floating_point T>
T constant_like(T /*like*/, double value) {
  return static_cast<T>(value);
}

inline Scalar constant_like(Scalar like, double value) {
  return like.program->literal(like.dtype(), value);
}

template <class Mask, class V>
V as_number(const Mask& mask, const V& like) {
  return select(mask, constant_like(like, 1), constant_like(like, 0));
}

// False if the condition is known to hold for no member, so that work under it can be skipped.
template <class Mask>
bool may_hold([[maybe_unused]] const Mask& mask) {
  if constexpr (std::is_same_v<Mask, Scalar>) {
    return true;
  } else if constexpr (std::is_integral_v<Mask>) {
    return mask != 0;
  } else {
    return mask.in_any_lane();
  }
}

template <class V, class F>
void for_each_element(Matrix<V> x, const F& f) {
  for (Index row = 0; row < x.rows; ++row) {
    for (Index column = 0; column < x.columns; ++column) {
      f(row, column);
    }
  }
}

// Where `x` is zero throughout, or in its lower triangle.
template <class V>
auto is_zero(Matrix<V> x, bool lower_only = false) {
  const V zero = constant_like(x(0, 0), 0);
  V total = zero;
  for_each_element(x, [&](Index row, Index column) {
    if (!lower_only || column <= row) {
      total = total + abs(x(row, column));
    }
  });
  return total == zero;
}

template <class V, class Mask>
void clear_where(const Mask& mask, Matrix<V> x) {
  const V zero = constant_like(x(0, 0), 0);
  for_each_element(
      x, [&](Index row, Index column) { x(row, column) = select(mask, zero, x(row, column)); });
}

// b = t^-1 b, for at most `max_lane_extent` columns. A column of zeros stays zero whatever `t`
// holds, as in `chain`.
template <class V>
void solve_triangular(Matrix<V> t, Triangle triangle, Matrix<V> b) {
  const Index n = t.rows;
  decltype(is_zero(b)) was_zero[max_lane_extent];
  for (Index column = 0; column < b.columns; ++column) {
    was_zero[column] = is_zero(b.some_columns(column, 1));
  }
  // A row at a time, so that the CPU can overlap the sums of its columns.
  for (Index step = 0; step < n; ++step) {
    const Index row = triangle.lower ? step : n - 1 - step;
    const Index first = triangle.lower ? 0 : row + 1;
    for (Index column = 0; column < b.columns; ++column) {
      V sum = b(row, column);
      for (Index k = first; k < first + step; ++k) {
        sum = sum - t(row, k) * b(k, column);
      }
      sum = triangle.unit_diagonal ? sum : sum / t(row, row);
      b(row, column) = select(was_zero[column], constant_like(sum, 0), sum);
    }
  }
}

}  // namespace small
}  // namespace pullback::linalg::detail
