#include <atomic>

#include "pullback/linalg/kernels/blocked.h"

namespace pullback::linalg::detail::blocked {
namespace {

// A pass over memory takes about as long for an element as BLAS does for this many flops.
constexpr double flops_an_element = 8;

// A block is transposed on its way through a tile on the stack. Read directly, the rows of a matrix
// whose size is a power of two would all compete for one set of the cache.
constexpr Index tile_size = 32;

template <class T>
using Tile = T[tile_size][tile_size];

template <class T>
Matrix<T> along_rows(Matrix<T> x) {
  return std::abs(x.row_stride) < std::abs(x.column_stride) ? x.transposed() : x;
}

// `block` as rows of consecutive elements: itself, or else a copy in `tile`.
template <class T>
Matrix<T> with_plain_rows(Matrix<T> block, Tile<T>& tile) {
  if (block.column_stride == 1) {
    return block;
  }
  for (Index column = 0; column < block.columns; ++column) {
    for (Index row = 0; row < block.rows; ++row) {
      tile[row][column] = block(row, column);
    }
  }
  return {tile[0], block.rows, block.columns, tile_size, 1};
}

// Calls `f(first row, count)` for bands of rows that are a tile high.
template <class T, class F>
void for_each_band(Matrix<T> x, const F& f) {
  for_each_range(x.rows, flops_an_element * double(x.columns), tile_size,
                 [&](Index row, Index end) {
                   for (; row < end; row += tile_size) {
                     f(row, std::min(tile_size, end - row));
                   }
                 });
}

template <class T>
void copy_band(Matrix<T> source, T scale, Matrix<T> target) {
  const Index step = source.column_stride == 1 ? source.columns : tile_size;
  Tile<T> tile;
  for (Index first = 0; first < source.columns; first += step) {
    const Index width = std::min(step, source.columns - first);
    const Matrix<T> block = with_plain_rows(source.some_columns(first, width), tile);
    for (Index row = 0; row < block.rows; ++row) {
      const T* from = &block(row, 0);
      T* to = &target(row, first);
#pragma omp simd
      for (Index column = 0; column < width; ++column) {
        to[column] = scale * from[column];
      }
    }
  }
}

template <class T>
void clear_above_diagonal(Matrix<T> x, Index first_row, Index count) {
  for (Index row = first_row; row < first_row + count; ++row) {
    std::fill_n(&x(row, row) + 1, x.columns - row - 1, T{});
  }
}

// out = (a + b) / 2. Returns how many pairs differ by more than `bound` times their `bounds`.
template <class T>
T average_rows(const T* a, const T* b, T bound, const T* bounds, Index count, T* out) {
  T excesses = 0;
#pragma omp simd reduction(+ : excesses)
  for (Index i = 0; i < count; ++i) {
    out[i] = T(0.5) * a[i] + T(0.5) * b[i];
    excesses += std::abs(a[i] - b[i]) <= bound * bounds[i] ? T(0) : T(1);
  }
  return excesses;
}

}  // namespace

template <class T>
void Passes<T>::copy(Matrix<T> source, Matrix<T> target) {
  if (target.columns > 1 && target.column_stride != 1) {
    source = source.transposed();
    target = target.transposed();
  }
  for_each_band(target, [&](Index row, Index count) {
    copy_band(source.some_rows(row, count), T(1), target.some_rows(row, count));
  });
}

template <class T>
void Passes<T>::fill(Matrix<T> x, T value) {
  x = along_rows(x);
  small::for_each_element(x, [&](Index row, Index column) { x(row, column) = value; });
}

template <class T>
bool Passes<T>::is_zero(Matrix<T> x) {
  for (Index row = 0; row < x.rows; ++row) {
    for (Index column = 0; column < x.columns; ++column) {
      if (x(row, column) != 0) {
        return false;
      }
    }
  }
  return true;
}

template <class T>
void Passes<T>::copy_lower(Matrix<T> source, T scale, Matrix<T> target) {
  for_each_band(target, [&](Index row, Index count) {
    copy_band(source.block(row, 0, count, row + count), scale, target.some_rows(row, count));
    clear_above_diagonal(target, row, count);
  });
}

template <class T>
bool Passes<T>::copy_symmetric_part(Matrix<T> source, const std::vector<T>& bounds,
                                    Matrix<T> target) {
  source = along_rows(source);
  std::atomic<bool> symmetric = true;
  for_each_band(target, [&](Index top, Index height) {
    Tile<T> lower_tile;
    Tile<T> upper_tile;
    T excesses = 0;
    for (Index left = 0; left <= top; left += tile_size) {
      const Index width = std::min(tile_size, source.columns - left);
      const Matrix<T> lower = with_plain_rows(source.block(top, left, height, width), lower_tile);
      const Matrix<T> upper =
          with_plain_rows(source.transposed().block(top, left, height, width), upper_tile);
      for (Index row = 0; row < height; ++row) {
        excesses += average_rows(&lower(row, 0), &upper(row, 0), bounds[top + row], &bounds[left],
                                 width, &target(top + row, left));
      }
    }
    clear_above_diagonal(target, top, height);
    if (excesses != 0) {
      symmetric = false;
    }
  });
  return symmetric;
}

template struct Passes<float>;
template struct Passes<double>;

}  // namespace pullback::linalg::detail::blocked
