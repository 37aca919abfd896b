// Room, products, solves and LU under the same names for small and large matrices, so that
// what is built from them is written once. See `small.h` for V.
#pragma once

#include <array>

#include "pullback/linalg/kernels/blocked.h"
#include "pullback/linalg/kernels/small_lu.h"

namespace pullback::linalg::detail {

template <class V>
struct SmallTools {
  template <Index Capacity>
  class Storage : public Matrix<V> {
   public:
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): it is written before it is read.
    Storage(Index rows, Index columns) {
      Matrix<V>::operator=(Matrix<V>::row_major(elements_.data(), rows, columns));
    }
    Storage(const Storage&) = delete;
    Storage& operator=(const Storage&) = delete;
    ~Storage() = default;

   private:
    std::array<V, Capacity> elements_;
  };

  // Each is paid for in straight-line code, and at these sizes a second gains nothing.
  static constexpr int most_refinements = 1;

  using Column = Storage<max_lane_extent>;
  using Room = Storage<max_lane_extent * max_lane_extent>;

  static void copy(Matrix<V> source, Matrix<V> target) {
    small::for_each_element(target, [&](Index i, Index j) { target(i, j) = source(i, j); });
  }

  static void magnitudes(Matrix<V> a, Matrix<V> out) {
    using std::abs;
    small::for_each_element(out, [&](Index i, Index j) { out(i, j) = abs(a(i, j)); });
  }

  // c = a b.
  static void multiply(Matrix<V> a, Matrix<V> b, Matrix<V> c) {
    small::for_each_element(c, [&](Index i, Index j) {
      V sum = a(i, 0) * b(0, j);
      for (Index k = 1; k < a.columns; ++k) {
        sum = sum + a(i, k) * b(k, j);
      }
      c(i, j) = sum;  // NOLINT(performance-use-std-move): a pack has nothing to move.
    });
  }

  static void solve(Matrix<V> t, Triangle triangle, Matrix<V> b) {
    small::solve_triangular(t, triangle, b);
  }

  static void lu(Matrix<V> a, Matrix<V> swaps) { small::lu(a, swaps); }
};

template <class T>
struct LargeTools {
  static constexpr int most_refinements = 3;

  using Column = blocked::Workspace<T>;
  using Room = blocked::Workspace<T>;

  static void copy(Matrix<T> source, Matrix<T> target) { blocked::Passes<T>::copy(source, target); }

  // `out` must be a whole `Room`.
  static void magnitudes(Matrix<T> a, Matrix<T> out) {
    copy(a, out);
    std::transform(out.data, out.data + out.rows * out.columns, out.data,
                   [](T element) { return std::abs(element); });
  }

  static void multiply(Matrix<T> a, Matrix<T> b, Matrix<T> c) {
    blocked::multiply<T>(1, a, b, 0, c);
  }

  static void solve(Matrix<T> t, Triangle triangle, Matrix<T> b) {
    blocked::Level3<T>::solve_keeping_zeros(t, triangle, b);
  }

  static void lu(Matrix<T> a, Matrix<T> swaps) { blocked::Level3<T>::lu(a, swaps); }
};

}  // namespace pullback::linalg::detail
