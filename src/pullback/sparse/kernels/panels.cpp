#include "pullback/sparse/kernels/panels.h"

#include <cmath>
#include <cstring>

#include "pullback/core/direct_product.h"
#include "pullback/core/matrix_product.h"
#include "pullback/core/simd/clones.h"
#include "pullback/linalg/kernels/blocked.h"

namespace pullback::sparse::detail {
namespace {

// In multiplications. Below the first, plain loops beat a call of the register kernel. From the
// second on, a product may repay threads.
constexpr Index fewest_for_kernel = 600;
constexpr Index fewest_for_threads = 500'000;
// Columns that are eliminated one by one.
constexpr Index leaf_width = 8;

using Quad [[gnu::vector_size(32)]] = double;

[[gnu::always_inline]] inline Quad load(const double* from) {
  Quad quad;
  std::memcpy(&quad, from, sizeof quad);
  return quad;
}

// x -= the sum of `Count` columns, `stride` apart, times their factors.
template <int Count>
[[gnu::always_inline]] inline void subtract_columns(double* x, Index length, const double* columns,
                                                    Index stride, const double* factors) {
  double own[Count];
  std::copy_n(factors, Count, own);
  const auto total = [&](const auto& element) {
    auto sum = own[0] * element(columns);
#pragma GCC unroll 4
    for (int k = 1; k < Count; ++k) {
      sum += own[k] * element(columns + k * stride);
    }
    return sum;
  };
  Index i = 0;
  for (; i + 4 <= length; i += 4) {
    const Quad rest = load(x + i) - total([i](const double* column) { return load(column + i); });
    std::memcpy(x + i, &rest, sizeof rest);
  }
  for (; i < length; ++i) {
    x[i] -= total([i](const double* column) { return column[i]; });
  }
}

// Calls `work.operator()<Count>(first)` on runs of up to four that cover [0, count).
template <class Work>
[[gnu::always_inline]] inline void for_fours(Index count, bool backward, const Work& work) {
  const Index whole = count / 4 * 4;
  for (Index first = 0; first < whole && !backward; first += 4) {
    work.template operator()<4>(first);
  }
  if (count - whole == 1) {
    work.template operator()<1>(whole);
  } else if (count - whole == 2) {
    work.template operator()<2>(whole);
  } else if (count - whole == 3) {
    work.template operator()<3>(whole);
  }
  for (Index first = whole - 4; first >= 0 && backward; first -= 4) {
    work.template operator()<4>(first);
  }
}

// x += alpha a (a column of b).
[[gnu::always_inline]] inline void add_to_column(double* x, double alpha, const Block& a,
                                                 const double* column, Index stride) {
  for_fours(a.columns, false, [&]<int Count>(Index first) {
    double factors[Count];
    for (int k = 0; k < Count; ++k) {
      factors[k] = -alpha * column[(first + k) * stride];
    }
    subtract_columns<Count>(x, a.rows, &a(0, first), a.column_stride, factors);
  });
}

[[gnu::always_inline]] inline void scale(double* x, Index length, double factor) {
#pragma omp simd
  for (Index i = 0; i < length; ++i) {
    x[i] *= factor;
  }
}

PULLBACK_FLAT_CLONES void add_small_product(double alpha, const Block& a, const Block& b,
                                            const Block& c) {
  for (Index j = 0; j < c.columns; ++j) {
    add_to_column(&c(0, j), alpha, a, &b(0, j), b.row_stride);
  }
}

// `upper` keeps the pivots as factors. If it is `lower`, each of the two takes their roots.
PULLBACK_FLAT_CLONES void eliminate_leaf(const Block& lower, const Block& upper) {
  const bool is_symmetric = lower.data == upper.data;
  for (Index j = 0; j < lower.columns; ++j) {
    const Index under = lower.rows - j - 1;
    double* column = &lower(j, j);
    add_to_column(column, -1, lower.block(j, 0, under + 1, j), &upper(j, 0), upper.column_stride);
    if (is_symmetric) {
      column[0] = std::sqrt(column[0]);
    } else {
      add_to_column(&upper(j, j) + 1, -1, upper.block(j + 1, 0, under, j), &lower(j, 0),
                    lower.column_stride);
    }
    scale(column + 1, under, 1 / column[0]);
  }
}

void eliminate_panel(const Block& lower, const Block& upper) {
  if (lower.columns <= leaf_width) {
    eliminate_leaf(lower, upper);
    return;
  }
  const Index cut = (lower.columns + 7) / 8 * 4;
  const Index later = lower.columns - cut;
  const Index under = lower.rows - cut;
  eliminate_panel(lower.some_columns(0, cut), upper.some_columns(0, cut));
  const auto update = [&](const Block& own, const Block& other) {
    add_product(-1, own.block(cut, 0, under, cut), other.block(cut, 0, later, cut).transposed(),
                own.block(cut, cut, under, later));
  };
  update(lower, upper);
  if (lower.data != upper.data) {
    update(upper, lower);
  }
  eliminate_panel(lower.block(cut, cut, under, later), upper.block(cut, cut, under, later));
}

PULLBACK_FLAT_CLONES void divide_by_pivots(const Block& lower, const Block& upper, double* growth) {
  std::fill_n(growth, lower.rows, 0.0);
  for (Index j = 0; j < lower.columns; ++j) {
    const double* left = &lower(0, j);
    double* right = &upper(0, j);
    const double inverse = 1 / left[j];
#pragma omp simd
    for (Index i = j + 1; i < lower.rows; ++i) {
      growth[i] += std::fabs(left[i] * right[i]);
      right[i] *= inverse;
    }
  }
}

PULLBACK_FLAT_CLONES void divide_by_roots(const Block& lower) {
  for (Index j = 0; j < lower.columns; ++j) {
    double* column = &lower(j, j);
    scale(column + 1, lower.rows - j - 1, 1 / column[0]);
    column[0] *= column[0];
  }
}

PULLBACK_FLAT_CLONES void substitute_down(const Block& panel, double* x) {
  for_fours(panel.columns, false, [&]<int Count>(Index first) {
    double own[Count];
    for (int i = 0; i < Count; ++i) {
      own[i] = x[first + i];
      for (int k = 0; k < i; ++k) {
        own[i] -= panel(first + i, first + k) * own[k];
      }
      x[first + i] = own[i];
    }
    subtract_columns<Count>(x + first + Count, panel.rows - first - Count,
                            &panel(first, first) + Count, panel.column_stride, own);
  });
}

PULLBACK_FLAT_CLONES void substitute_up(const Block& panel, double* x) {
  for_fours(panel.columns, true, [&]<int Count>(Index first) {
    const double* columns = &panel(0, first);
    const Index stride = panel.column_stride;
    // From the bottom, so that the elements which were written last are read last.
    Quad quads[Count] = {};
    Index end = panel.rows;
    for (; end - 4 >= first + Count; end -= 4) {
#pragma GCC unroll 4
      for (int k = 0; k < Count; ++k) {
        quads[k] += load(columns + k * stride + end - 4) * load(x + end - 4);
      }
    }
#pragma GCC unroll 4
    for (int k = Count - 1; k >= 0; --k) {
      double sum = (quads[k][0] + quads[k][1]) + (quads[k][2] + quads[k][3]);
      for (Index i = end - 1; i > first + k; --i) {
        sum += columns[k * stride + i] * x[i];
      }
      x[first + k] -= sum;
    }
  });
}

}  // namespace

void add_product(double alpha, Block a, Block b, Block c) {
  const Index multiplications = c.rows * c.columns * a.columns;
  if (multiplications == 0) {
    return;
  }
  if (a.row_stride == 1 && (multiplications < fewest_for_kernel || a.columns <= 2)) {
    add_small_product(alpha, a, b, c);
  } else if (multiplications < fewest_for_threads && pullback::detail::has_direct_product()) {
    pullback::detail::multiply_directly(alpha, b.transposed(), a.transposed(), 1.0, c.transposed());
  } else {
    pullback::detail::blas::multiply(alpha, a, b, 1, c);
  }
}

void eliminate(Block lower, Block upper, Block square, double* growth) {
  eliminate_panel(lower, upper);
  add_product(-1, lower.some_rows(lower.columns, square.rows),
              upper.some_rows(lower.columns, square.rows).transposed(), square);
  divide_by_pivots(lower, upper, growth);
}

Index eliminate_symmetric(Block lower, Block square) {
  eliminate_panel(lower, lower);
  for (Index j = 0; j < lower.columns; ++j) {
    if (!(lower(j, j) > 0)) {
      return j;
    }
  }
  const Block under = lower.some_rows(lower.columns, square.rows);
  if (square.rows <= linalg::detail::blocked::full_block) {
    add_product(-1, under, under.transposed(), square);
  } else {
    linalg::detail::blocked::Level3<double>::add_lower_product(-1, under, under.transposed(),
                                                               square);
  }
  divide_by_roots(lower);
  return -1;
}

void substitute(Block panel, double* x) { substitute_down(panel, x); }
void substitute_transposed(Block panel, double* x) { substitute_up(panel, x); }

}  // namespace pullback::sparse::detail
