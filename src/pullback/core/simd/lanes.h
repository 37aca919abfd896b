// Batches of small matrices, a member to a SIMD lane. An algorithm is written once, on a
// `Matrix<Pack>`, and compiled for each register width; the CPU picks one when the program runs.
// Nothing is fused or reordered, so a member's result depends on neither its lane nor the width.
#pragma once

#include <cmath>
#include <utility>

#include "pullback/core/matrix.h"

namespace pullback::detail {

template <class T, int Bytes>
using VectorOf [[gnu::vector_size(Bytes)]] = T;

// GCC copies a plain struct in 16-byte halves, and a whole load of those then stalls: that made LU
// several times slower. So the copies are spelled out.
template <class Vector>
struct alignas(sizeof(Vector)) Register {
  Register() = default;
  Register(const Vector& values) : values(values) {}
  // NOLINTBEGIN(modernize-use-equals-default)
  Register(const Register& other) : values(other.values) {}
  Register& operator=(const Register& other) {  // NOLINT(bugprone-unhandled-self-assignment)
    values = other.values;
    return *this;
  }
  // NOLINTEND(modernize-use-equals-default)
  ~Register() = default;

  Vector values;
};

template <class T, int Bytes>
struct Pack : Register<VectorOf<T, Bytes>> {
  using Element = T;
  using Vector = VectorOf<T, Bytes>;
  static constexpr int lanes = Bytes / sizeof(T);

  struct Mask : Register<VectorOf<std::conditional_t<sizeof(T) == 4, int, std::int64_t>, Bytes>> {
    [[nodiscard]] bool in_any_lane() const {
      bool found = false;
      for (int lane = 0; lane < lanes; ++lane) {
        found |= this->values[lane] != 0;
      }
      return found;
    }

    friend Mask operator&(const Mask& a, const Mask& b) { return {{a.values & b.values}}; }
    friend Mask operator|(const Mask& a, const Mask& b) { return {{a.values | b.values}}; }
  };

  friend Pack operator+(const Pack& a, const Pack& b) { return {{a.values + b.values}}; }
  friend Pack operator-(const Pack& a, const Pack& b) { return {{a.values - b.values}}; }
  friend Pack operator*(const Pack& a, const Pack& b) { return {{a.values * b.values}}; }
  friend Pack operator/(const Pack& a, const Pack& b) { return {{a.values / b.values}}; }
  friend Pack operator-(const Pack& x) { return {{-x.values}}; }
  friend Mask operator<(const Pack& a, const Pack& b) { return {{a.values < b.values}}; }
  friend Mask operator<=(const Pack& a, const Pack& b) { return {{a.values <= b.values}}; }
  friend Mask operator==(const Pack& a, const Pack& b) { return {{a.values == b.values}}; }
  friend Mask operator!=(const Pack& a, const Pack& b) { return {{a.values != b.values}}; }

  friend Pack select(const Mask& mask, const Pack& if_true, const Pack& if_false) {
    return {{mask.values ? if_true.values : if_false.values}};
  }
  friend Pack abs(const Pack& x) { return select(x < constant_like(x, 0), -x, x); }
  friend Pack sqrt(const Pack& x) {
    Pack root = x;
    for (int lane = 0; lane < lanes; ++lane) {
      root.values[lane] = std::sqrt(x.values[lane]);
    }
    return root;
  }
  // `value` in every lane.
  friend Pack constant_like(const Pack& /*like*/, double value) {
    return {{static_cast<T>(value) - Vector{}}};
  }
};

// Exchanges the off-diagonal blocks of size `Step` between two rows of a square of numbers.
template <int Step, class P, int... Lane>
void exchange_blocks(P& upper, P& lower, std::integer_sequence<int, Lane...> /*lanes*/) {
  const auto a = upper.values;
  const auto b = lower.values;
  upper.values = __builtin_shufflevector(a, b, ((Lane & Step) ? P::lanes + Lane - Step : Lane)...);
  lower.values = __builtin_shufflevector(a, b, ((Lane & Step) ? P::lanes + Lane : Lane + Step)...);
}

template <int Step = 1, class P, int... Lane>
void transpose_square(P* rows, std::integer_sequence<int, Lane...> lanes) {
  if constexpr (Step < P::lanes) {
    (((Lane & Step) == 0 ? exchange_blocks<Step>(rows[Lane], rows[Lane | Step], lanes) : void()),
     ...);
    transpose_square<2 * Step>(rows, lanes);
  }
}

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
    const auto square = [&]<int... Lane>(Each<Lane...> lanes, Index first, auto... members) {
      P rows[P::lanes];
      ((rows[Lane].values = reinterpret_cast<const Unaligned*>(members)->values), ...);
      transpose_square(rows, lanes);
      ((packed.data[first + Lane] = rows[Lane]), ...);
    };
    visit(batch, square, [&](Index element, auto... members) {
      packed.data[element].values = typename P::Vector{*members...};
    });
    return packed;
  }

  // `packed` must be row-major.
  void store(const Matrix<P>& packed, const Batch<T>& batch) const {
    const auto square = [&]<int... Lane>(Each<Lane...> lanes, Index first, auto... members) {
      P rows[] = {packed.data[first + Lane]...};
      transpose_square(rows, lanes);
      ((reinterpret_cast<Unaligned*>(members)->values = rows[Lane].values), ...);
    };
    visit(batch, square, [&](Index element, auto... members) {
      int lane = 0;
      ((*members = packed.data[element].values[lane++]), ...);
    });
  }

 private:
  template <int... Lane>
  using Each = std::integer_sequence<int, Lane...>;

  struct [[gnu::packed, gnu::may_alias]] Unaligned {
    typename P::Vector values;
  };

  static constexpr Index max_matrices = 4;

  // Covers the elements in row-major order, with their addresses in each lane's member. `square`
  // takes as many consecutive elements as there are lanes, and `single` takes one.
  template <class Square, class Single>
  void visit(const Batch<T>& batch, const Square& square, const Single& single) const {
    [&]<int... Lane>(Each<Lane...> lanes) {
      Matrix<T> layout = batch[first_];
      if (layout.row_stride == layout.columns * layout.column_stride) {
        layout.columns *= layout.rows;
        layout.rows = 1;
      }
      T* const starts[] = {batch[std::min(first_ + Lane, last_)].data...};
      // The CPU does not foresee reads that hop between members, so the next pack is fetched here.
      T* const next[] = {batch[std::min(first_ + P::lanes + Lane, last_)].data...};
      for (Index row = 0; row < layout.rows; ++row) {
        Index column = 0;
        for (; layout.column_stride == 1 && column + P::lanes <= layout.columns;
             column += P::lanes) {
          (__builtin_prefetch(next[Lane] + row * layout.row_stride + column), ...);
          square(lanes, row * layout.columns + column,
                 starts[Lane] + row * layout.row_stride + column...);
        }
        for (; column < layout.columns; ++column) {
          const Index offset = row * layout.row_stride + column * layout.column_stride;
          single(row * layout.columns + column, starts[Lane] + offset...);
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
