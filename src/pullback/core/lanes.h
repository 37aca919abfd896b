// Batches of small matrices, a member to a SIMD lane. An algorithm is written once, on a
// `Matrix<Pack>`, and compiled for each register width; the CPU picks one when the program runs.
// Nothing is fused or reordered, so a member's result depends on neither its lane nor the width.
#pragma once

#include <cmath>
#include <utility>

#include "pullback/core/matrix.h"

namespace pullback::detail {

// The most rows or columns that a matrix on lanes may have.
inline constexpr Index max_lane_extent = 16;

template <class T, int Bytes>
struct alignas(Bytes) Pack {
  using Element = T;
  using Vector [[gnu::vector_size(Bytes)]] = T;
  static constexpr int lanes = Bytes / sizeof(T);

  struct alignas(Bytes) Mask {
    decltype(Vector{} < Vector{}) bits;

    friend Mask operator&(const Mask& a, const Mask& b) { return {a.bits & b.bits}; }
    friend Mask operator|(const Mask& a, const Mask& b) { return {a.bits | b.bits}; }
  };

  friend Pack operator+(const Pack& a, const Pack& b) { return {a.values + b.values}; }
  friend Pack operator-(const Pack& a, const Pack& b) { return {a.values - b.values}; }
  friend Pack operator*(const Pack& a, const Pack& b) { return {a.values * b.values}; }
  friend Pack operator/(const Pack& a, const Pack& b) { return {a.values / b.values}; }
  friend Pack operator-(const Pack& x) { return {-x.values}; }
  friend Mask operator<(const Pack& a, const Pack& b) { return {a.values < b.values}; }
  friend Mask operator<=(const Pack& a, const Pack& b) { return {a.values <= b.values}; }
  friend Mask operator==(const Pack& a, const Pack& b) { return {a.values == b.values}; }
  friend Mask operator!=(const Pack& a, const Pack& b) { return {a.values != b.values}; }

  friend Pack select(const Mask& mask, const Pack& if_true, const Pack& if_false) {
    return {mask.bits ? if_true.values : if_false.values};
  }
  friend Pack abs(const Pack& x) { return select(x < Pack{}, -x, x); }
  friend Pack sqrt(const Pack& x) {
    Pack root{};
    for (int lane = 0; lane < lanes; ++lane) {
      root.values[lane] = std::sqrt(x.values[lane]);
    }
    return root;
  }
  // `value` in every lane.
  friend Pack constant_like(const Pack& /*like*/, double value) {
    return {static_cast<T>(value) - Vector{}};
  }

  Vector values;
};

// One pack of members, with room on the stack for their matrices.
template <class P>
class Lanes {
 public:
  using T = typename P::Element;

  // Moves on to the members from `first`, at most up to `end`. Spare lanes repeat the last.
  void seek(Index first, Index end) {
    first_ = first;
    last_ = end - 1;
    used_ = 0;
  }

  // Not initialised. A pack may have `max_matrices`, those that it loads included.
  Matrix<P> scratch(Index rows, Index columns) {
    return Matrix<P>::row_major(room_ + std::exchange(used_, used_ + rows * columns), rows,
                                columns);
  }

  Matrix<P> load(const Batch<T>& batch) {
    const Matrix<P> packed = scratch(batch.rows(), batch.columns());
    visit(batch, [&](Index row, Index column, const auto&... elements) {
      packed(row, column).values = typename P::Vector{elements...};
    });
    return packed;
  }

  void store(const Matrix<P>& packed, const Batch<T>& batch) const {
    visit(batch, [&](Index row, Index column, auto&... elements) {
      const P pack = packed(row, column);
      int lane = 0;
      ((elements = pack.values[lane++]), ...);
    });
  }

 private:
  static constexpr Index max_matrices = 4;

  // Calls `f(row, column, the element of each lane's member...)`.
  template <class F>
  void visit(const Batch<T>& batch, const F& f) const {
    [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
      const Matrix<T> layout = batch[first_];
      T* const starts[] = {batch[std::min(first_ + Lane, last_)].data...};
      for (Index row = 0; row < layout.rows; ++row) {
        for (Index column = 0; column < layout.columns; ++column) {
          const Index offset = row * layout.row_stride + column * layout.column_stride;
          f(row, column, starts[Lane][offset]...);
        }
      }
    }(std::make_integer_sequence<int, P::lanes>{});
  }

  Index first_ = 0;
  Index last_ = 0;
  Index used_ = 0;
  P room_[max_matrices * max_lane_extent * max_lane_extent];
};

// Whether to use 32-byte registers. PULLBACK_LANES below 4 turns them off.
bool has_wide_lanes();

template <class P, class Kernel>
[[gnu::flatten]] void run_packs(Index first, Index end, const Kernel& kernel) {
  Lanes<P> lanes;
  for (; first < end; first += P::lanes) {
    lanes.seek(first, end);
    kernel(lanes);
  }
}

#ifdef __x86_64__
template <class T, class Kernel>
[[gnu::target("avx2"), gnu::flatten]] void run_wide_packs(Index first, Index end,
                                                          const Kernel& kernel) {
  run_packs<Pack<T, 32>>(first, end, kernel);
}
#endif

// Calls `kernel(lanes)` for every pack of `members`, each of which costs about `flops`.
template <class T, class Kernel>
void for_each_pack(Index members, double flops, const Kernel& kernel) {
  for_each_range(members, flops, Pack<T, 32>::lanes, [&](Index first, Index end) {
#ifdef __x86_64__
    if (has_wide_lanes()) {
      run_wide_packs<T>(first, end, kernel);
      return;
    }
#endif
    run_packs<Pack<T, 16>>(first, end, kernel);
  });
}

}  // namespace pullback::detail
