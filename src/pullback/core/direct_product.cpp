// A strip of `b`, two registers wide, is copied to the first-level cache. Six rows of `a` at a time
// then meet it, and their twelve sums stay in registers.
#include "pullback/core/direct_product.h"

#include <cstring>
#include <optional>

#include "pullback/core/memory.h"
#include "pullback/core/simd/fused_registers.h"
#include "pullback/core/simd/lanes.h"

namespace pullback::detail {
namespace {

constexpr int tile_rows = 6;
// A strip this deep takes at most half of the first-level cache. It is also the chunk of a sum, so
// changing it changes how results round.
constexpr Index strip_depth = 128;
// This many rows of that depth stay in the second-level cache from one strip to the next.
constexpr Index block_rows = 32 * tile_rows;

template <class T>
void copy_by_columns(const Matrix<T> from, const Matrix<T> to) {
  for (Index column = 0; column < from.columns; ++column) {
#pragma GCC unroll 4
    for (Index row = 0; row < from.rows; ++row) {
      to(row, column) = from(row, column);
    }
  }
}

// From adjacent rows to adjacent columns. Both counts must be multiples of the lanes.
template <class P, class T>
void copy_squares(const Matrix<T> from, const Matrix<T> to) {
  for (Index column = 0; column < from.columns; column += P::lanes) {
    for (Index row = 0; row < from.rows; row += P::lanes) {
      [&]<int... Lane>(std::integer_sequence<int, Lane...> each) {
        P square[P::lanes];
        (std::memcpy(&square[Lane].values, &from(row, column + Lane), sizeof(P)), ...);
        transpose_square(square, each);
        (std::memcpy(&to(row + Lane, column), &square[Lane].values, sizeof(P)), ...);
      }(std::make_integer_sequence<int, P::lanes>{});
    }
  }
}

// The columns of a transposed block lie so far apart that they evict each other from the cache,
// which costs up to a quarter of the speed. One that many strips will meet is worth turning round
// first.
template <class Registers, class T>
class LeftBlocks {
 public:
  LeftBlocks(const Matrix<T>& a, Index strips) {
    constexpr Index least_stride_bytes = 1024;
    constexpr Index least_strips = 8;
    if (a.row_stride == 1 && a.column_stride * Index{sizeof(T)} >= least_stride_bytes &&
        strips >= least_strips) {
      room_.emplace(std::min(a.rows, block_rows) * stride * sizeof(T), /*zeroed=*/false);
    }
  }

  [[nodiscard]] Matrix<T> near(const Matrix<T>& block) const {
    if (!room_) {
      return block;
    }
    using P = Pack<T, Registers::bytes>;
    const Matrix<T> copy{static_cast<T*>(room_->data()), block.rows, block.columns, stride, 1};
    const Index rows = block.rows / P::lanes * P::lanes;
    const Index columns = block.columns / P::lanes * P::lanes;
    Registers::run([&] { copy_squares<P>(block.block(0, 0, rows, columns), copy); });
    copy_by_columns(block.some_rows(rows, block.rows - rows),
                    copy.some_rows(rows, block.rows - rows));
    copy_by_columns(block.block(0, columns, rows, block.columns - columns),
                    copy.block(0, columns, rows, block.columns - columns));
    return copy;
  }

 private:
  static constexpr Index stride = strip_depth + 64 / sizeof(T);

  std::optional<Memory> room_;
};

// Up to `strip_depth` rows of `b`, each in `Width` registers and filled out with zeros.
// Clang flattens only one level of calls, so what leads to `add_product` is marked for inlining.
template <class Registers, class T, int Width>
class Strip {
 public:
  explicit Strip(const Matrix<T> b) {
    Index k = 0;
    if (b.columns < columns) {
      std::memset(rows_, 0, b.rows * sizeof rows_[0]);
    } else if (b.column_stride == 1) {
      for (; k < b.rows; ++k) {
        store(load(&b(k, 0)), rows_[k]);
        store(load(&b(k, columns - lanes)), rows_[k] + columns - lanes);
      }
    } else if (b.row_stride == 1) {
      k = b.rows / lanes * lanes;
      copy_squares<P>(b.some_rows(0, k), {rows_[0], k, columns, columns, 1});
    }
    if (k < b.rows) {
      copy_by_columns(b.some_rows(k, b.rows - k), {rows_[k], b.rows - k, columns, columns, 1});
    }
  }

  // c = alpha a strip + beta c. Returns whether that may have made a NaN. A `c` that is narrower
  // than the strip goes through a buffer.
  [[nodiscard]] bool multiply(T alpha, const Matrix<T>& a, T beta, const Matrix<T>& c) const {
    if (c.columns == columns) {
      return multiply_wide(alpha, a, beta, c);
    }
    constexpr Index buffer_rows = 4 * tile_rows;
    alignas(P) T buffer[buffer_rows * columns];
    bool found = false;
    for (Index row = 0; row < c.rows; row += buffer_rows) {
      const Matrix<T> narrow = c.some_rows(row, std::min(buffer_rows, c.rows - row));
      const auto wide = Matrix<T>::row_major(buffer, narrow.rows, columns);
      if (beta != 0) {
        std::memset(buffer, 0, sizeof buffer);
        copy_by_columns(narrow, wide);
      }
      found |= multiply_wide(alpha, a.some_rows(row, narrow.rows), beta, wide);
      copy_by_columns(wide.some_columns(0, c.columns), narrow);
    }
    return found;
  }

 private:
  using P = Pack<T, Registers::bytes>;
  static constexpr int lanes = P::lanes;
  static constexpr Index columns = Index{Width} * lanes;

  [[gnu::always_inline]] static P load(const T* from) {
    P pack;
    std::memcpy(&pack.values, from, sizeof pack);
    return pack;
  }

  [[gnu::always_inline]] static void store(const P& pack, T* to) {
    std::memcpy(to, &pack.values, sizeof pack);
  }

  [[nodiscard]] bool multiply_wide(T alpha, const Matrix<T>& a, T beta, const Matrix<T>& c) const {
    Index row = 0;
    bool found = false;
    const auto take = [&]<int Rows>() {
      if (row + Rows <= a.rows) {
        found |= Registers::run([&] { return multiply_tiles<Rows>(alpha, a, beta, c, row); });
      }
    };
    take.template operator()<tile_rows>();
    take.template operator()<4>();
    take.template operator()<2>();
    take.template operator()<1>();
    return found;
  }

  // Moves `first` on by `Rows` rows at a time, while that many are left.
  template <int Rows>
  [[gnu::always_inline]] bool multiply_tiles(T alpha, const Matrix<T> a, T beta, const Matrix<T> c,
                                             Index& first) const {
    P total{{typename P::Vector{}}};
    Index row = first;
    for (; row + Rows <= a.rows; row += Rows) {
      multiply_tile<Rows>(alpha, a.some_rows(row, Rows), beta, c.some_rows(row, Rows), total);
    }
    first = row;
    return (total != total).in_any_lane();  // NOLINT(misc-redundant-expression)
  }

  // Adds every result to `total`, which is NaN if one of them is.
  template <int Rows>
  [[gnu::always_inline]] void multiply_tile(T alpha, const Matrix<T> a, T beta, const Matrix<T> c,
                                            P& total) const {
    constexpr int count = Rows * Width;
    typename P::Vector sums[count] = {};
    const T* factors = a.data;
    // The rows of a large `c` are too far apart for the CPU to fetch them unasked.
#pragma GCC unroll 6
    for (int i = 0; i < Rows; ++i) {
      __builtin_prefetch(&c(i, columns - 1), 1);
    }
#pragma GCC unroll 2
    for (auto row = rows_; row != rows_ + a.columns; ++row, factors += a.column_stride) {
#pragma GCC unroll 12
      for (int i = 0; i < count; ++i) {
        Registers::add_product(sums[i], factors[i / Width * a.row_stride],
                               load(*row + i % Width * lanes).values);
      }
    }
    // If it knew where the tile lies, GCC would keep a running pointer on the stack for every sum.
    T* start = c.data;
    asm("" : "+r"(start));
    const auto place = [&](int i) { return start + i / Width * c.row_stride + i % Width * lanes; };
    if (alpha != 1) {
#pragma GCC unroll 12
      for (auto& sum : sums) {
        sum *= alpha;
      }
    }
    if (beta != 0) {
#pragma GCC unroll 12
      for (int i = 0; i < count; ++i) {
        Registers::add_product(sums[i], beta, load(place(i)).values);
      }
    }
#pragma GCC unroll 12
    for (int i = 0; i < count; ++i) {
      store({{sums[i]}}, place(i));
    }
#pragma GCC unroll 12
    for (int i = count - 1; i > 0; --i) {  // As a tree, which is quicker than a chain.
      sums[(i - 1) / 2] += sums[i];
    }
    total.values += sums[0];
  }

  alignas(P) T rows_[strip_depth][columns];
};

template <class Registers, int Width, class T>
bool multiply_strip(T alpha, const Matrix<T>& a, const Matrix<T>& b, T beta, const Matrix<T>& c) {
  return Registers::run(
      [&]() { return Strip<Registers, T, Width>(b).multiply(alpha, a, beta, c); });
}

template <class Registers, class T>
bool multiply_in_strips(T alpha, Matrix<T> a, Matrix<T> b, T beta, Matrix<T> c) {
  constexpr Index lanes = Registers::bytes / sizeof(T);
  const LeftBlocks<Registers, T> blocks(a, c.columns / (2 * lanes));
  bool found = false;
  for (Index row = 0; row < c.rows; row += block_rows) {
    const Index height = std::min(block_rows, c.rows - row);
    for (Index k = 0; k < b.rows; k += strip_depth) {
      const Index depth = std::min(strip_depth, b.rows - k);
      const Matrix<T> left = blocks.near(a.block(row, k, height, depth));
      for (Index column = 0; column < c.columns; column += 2 * lanes) {
        Index width = std::min(2 * lanes, c.columns - column);
        // A strip that sets its columns may set some again, and then needs no buffer.
        const Index whole = width > lanes ? 2 * lanes : lanes;
        const Index start = k == 0 && beta == 0 && whole <= c.columns
                                ? std::min(column, c.columns - whole)
                                : column;
        width += column - start;
        const auto multiply =
            width > lanes ? multiply_strip<Registers, 2, T> : multiply_strip<Registers, 1, T>;
        found |= multiply(alpha, left, b.block(k, start, depth, width), k == 0 ? beta : 1,
                          c.block(row, start, height, width));
      }
    }
  }
  return found;
}

}  // namespace

bool has_direct_product() { return has_wide_lanes() && NarrowRegisters::exist(); }

// Columns that one wide register would hold keep more sums going in two narrow ones.
template <class T>
bool multiply_directly(T alpha, Matrix<T> a, Matrix<T> b, T beta, Matrix<T> c) {
  if (WideRegisters::exist() && c.columns > Pack<T, WideRegisters::bytes>::lanes) {
    return multiply_in_strips<WideRegisters>(alpha, a, b, beta, c);
  }
  return multiply_in_strips<NarrowRegisters>(alpha, a, b, beta, c);
}

template bool multiply_directly(float, Matrix<float>, Matrix<float>, float, Matrix<float>);
template bool multiply_directly(double, Matrix<double>, Matrix<double>, double, Matrix<double>);

}  // namespace pullback::detail
