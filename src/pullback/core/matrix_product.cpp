#include "pullback/core/matrix_product.h"

#include <atomic>
#include <cmath>

#include "pullback/core/blas.h"
#include "pullback/core/direct_product.h"
#include "pullback/core/host.h"
#include "pullback/core/simd/fused_registers.h"
#include "pullback/core/thread_pool.h"

namespace pullback::detail::blas {
namespace {

template <class T>
Index increment(const Matrix<T>& column) {
  return column.rows == 1 ? 1 : column.row_stride;
}

template <class T>
void multiply_on_this_thread(T alpha, Matrix<T> a, Matrix<T> b, T beta, Matrix<T> c) {
  if (c.columns > 1 && (c.rows == 1 || !c.is_column_major())) {
    multiply_on_this_thread(alpha, b.transposed(), a.transposed(), beta, c.transposed());
    return;
  }
  const OneThread one_thread;
  const Operand<T> left(a);
  if (c.columns == 1) {
    // A single row goes as a transposed column, for which gemv has its dot-product kernel.
    const bool dot = a.rows == 1 && a.transposed().is_column_major();
    const Matrix<T> stored = dot ? a.transposed() : left.stored;
    call<"gemv", T>(dot ? 'T' : left.transpose, stored.rows, stored.columns, alpha, stored.data,
                    stored.leading_dimension(), b.data, increment(b), beta, c.data, increment(c));
    return;
  }
  const Operand<T> right(b);
  call<"gemm", T>(left.transpose, right.transpose, c.rows, c.columns, a.columns, alpha, a.data,
                  left.stored.leading_dimension(), b.data, right.stored.leading_dimension(), beta,
                  c.data, c.leading_dimension());
}

struct Tile {
  Index rows;
  Index columns;
};

// Each tile packs its own panels of both operands, so smaller tiles cost more in all. The first
// cuts bring in the most threads, and are made for the smallest matrices.
Tile tile_for(Index rows, Index columns, Index depth) {
  constexpr double least_flops = 1e6;
  constexpr Index alignment = 8;
  // A product with a vector is bound by memory, at about an eighth of the flop rate.
  const double weight = std::min(rows, columns) == 1 ? 16 : 2;
  Tile tile{rows, columns};
  for (Index tiles = 1;; tiles *= 2) {
    Index& longer = tile.rows > tile.columns ? tile.rows : tile.columns;
    const Index shortest = tiles == 1 ? 16 : (tiles < 8 ? 256 : 512);
    const double flops = weight * double(tile.rows) * double(tile.columns) * double(depth);
    if (longer < 2 * shortest || flops < 2 * least_flops) {
      return tile;
    }
    longer = (longer + 2 * alignment - 1) / (2 * alignment) * alignment;
  }
}

template <class T>
bool multiply_in_tiles(T alpha, Matrix<T> a, Matrix<T> b, T beta, Matrix<T> c) {
  const OneThread one_thread;
  const Tile tile = tile_for(c.rows, c.columns, a.columns);
  const Index down = (c.rows + tile.rows - 1) / tile.rows;
  const Index across = (c.columns + tile.columns - 1) / tile.columns;
  if (down * across == 1) {
    multiply_on_this_thread(alpha, a, b, beta, c);
    return true;
  }
  // A deep product costs so much more than a search for NaN that each thread makes one unasked,
  // while the tile is in its cache.
  constexpr Index least_searched_depth = 192;
  const bool searches = a.columns >= least_searched_depth;
  std::atomic<bool> may_hold_nan = !searches;
  parallel_for(down * across, [&](Index task) {
    host::poll_interrupt();
    const Index row = task / across * tile.rows;
    const Index column = task % across * tile.columns;
    const Index height = std::min(tile.rows, c.rows - row);
    const Index width = std::min(tile.columns, c.columns - column);
    const Matrix<T> own = c.block(row, column, height, width);
    multiply_on_this_thread(alpha, a.some_rows(row, height), b.some_columns(column, width), beta,
                            own);
    if (searches && has_nan(own)) {
      may_hold_nan = true;
    }
  });
  return may_hold_nan;
}

// Rows are what the block loop divides too, so a thread finds its own in its cache. But each range
// of rows copies all of `b`, so a product with a larger `b` than `a` is divided by columns.
template <class T>
bool multiply_in_ranges(T alpha, Matrix<T> a, Matrix<T> b, T beta, Matrix<T> c) {
  if (c.column_stride != 1) {
    return multiply_in_ranges(alpha, b.transposed(), a.transposed(), beta, c.transposed());
  }
  const bool by_rows = c.rows >= c.columns;
  const Index length = by_rows ? c.rows : c.columns;
  // Few ranges, for the copy that each makes.
  constexpr Index longest_step = 384;
  const Index multiple = by_rows ? 4 : 128 / sizeof(T);
  const Index steps = num_threads() * (1 + (length - 1) / (num_threads() * longest_step));
  const Index step = (1 + (length - 1) / (steps * multiple)) * multiple;
  const double products = double(step * (by_rows ? c.columns : c.rows)) * double(a.columns + 4);
  host::poll_interrupt();
  std::atomic<bool> may_hold_nan = false;
  const auto multiply_range = [=, &may_hold_nan](Index first, Index end) {
    first *= step;
    const Index count = std::min(end * step, length) - first;
    if (by_rows ? multiply_directly(alpha, a.some_rows(first, count), b, beta,
                                    c.some_rows(first, count))
                : multiply_directly(alpha, a, b.some_columns(first, count), beta,
                                    c.some_columns(first, count))) {
      may_hold_nan = true;
    }
  };
  parallel_ranges((length + step - 1) / step, products * sizeof(T) / 64, multiply_range);
  return may_hold_nan;
}

}  // namespace

// Against OpenBLAS on an AMD EPYC, the direct product is a fifth faster at 64^3, a twentieth at
// 512^3, and level at 1024^3.
bool is_direct(Index rows, Index columns, Index depth) {
  constexpr Index thickest = 512;
  constexpr double most_flops = 5e8;
  return has_direct_product() && rows > 1 && columns > 1 &&
         std::min({rows, columns, depth}) <= thickest &&
         2 * double(rows) * double(columns) * double(depth) <= most_flops;
}

template <class T>
bool multiply(double alpha, Matrix<T> a, Matrix<T> b, double beta, Matrix<T> c) {
  if (c.empty() || a.empty()) {
    return true;
  }
  if (is_direct(c.rows, c.columns, a.columns)) {
    return multiply_in_ranges(T(alpha), a, b, T(beta), c);
  }
  return multiply_in_tiles(T(alpha), a, b, T(beta), c);
}

template <class T>
bool has_nan(Matrix<T> x) {
  x = x.column_stride == 1 ? x : x.transposed();
  const auto search = [x] {
    int found = 0;
    for (Index row = 0; row < x.rows; ++row) {
      const T* values = &x(row, 0);
#pragma omp simd reduction(| : found)
      for (Index column = 0; column < x.columns; ++column) {
        found |= std::isnan(values[column]) ? 1 : 0;
      }
    }
    return found != 0;
  };
  return NarrowRegisters::exist() ? NarrowRegisters::run(search) : search();
}

template bool has_nan(Matrix<float>);
template bool has_nan(Matrix<double>);
template bool multiply(double, Matrix<float>, Matrix<float>, double, Matrix<float>);
template bool multiply(double, Matrix<double>, Matrix<double>, double, Matrix<double>);

}  // namespace pullback::detail::blas
