#include "pullback/ops/products/correlation/direct.h"

#include "pullback/core/host.h"
#include "pullback/core/simd/clones.h"
#include "pullback/core/thread_pool.h"
#include "pullback/ops/products/correlation/rows.h"

namespace pullback::detail {
namespace {

// Fewer outputs than this would leave most lanes idle, so each is summed alone.
constexpr std::int64_t few = 8;

bool sums_alone(const Correlation& sums) { return sums.y.dim(-1) < few && sums.v.dim(-1) >= 64; }

// One row at a time is bound by its loads, and four by their arithmetic.
bool stacks_rows(const Correlation& sums) {
  return sums.rank() > 1 && sums.taps(sums.rank() - 2) > 4 && sums.y.dim(-2) > 2 &&
         is_floating(sums.y.dtype()) && !sums_alone(sums);
}

PULLBACK_SIMD_CLONES bool has_nan(const double* y, std::int64_t size) {
  std::int64_t count = 0;
#pragma omp simd reduction(+ : count)
  for (std::int64_t k = 0; k < size; ++k) {
    count += std::isnan(y[k]) ? 1 : 0;
  }
  return count > 0;
}

// A NaN may come from a zero that should have won, or from one that stands for a missing term.
template <class Rows>
void settle_nans(const Rows& rows, std::int64_t first, std::int64_t last, bool zero_wins) {
  for (int row = 0; row < rows.height(); ++row) {
    double* y = rows.outputs(row);
    for (std::int64_t k = has_nan(y + first, last - first) ? first : last; k < last; ++k) {
      if (std::isnan(y[k]) && (zero_wins || rows.is_padded(k))) {
        double total = 0;
        rows.visit_terms(row, k, 1, [&](double a, double v) {
          total += zero_wins && (a == 0 || v == 0) ? 0 : a * v;
          return std::isnan(total);
        });
        y[k] = total;
      }
    }
  }
}

void sum_small(OutputRows<double, 1>& row, std::int64_t first, std::int64_t last, double floor) {
  const auto is_small = [floor](double y) { return std::abs(y) < floor; };
  // Most small outputs are so by cancellation, which a sample of their terms shows.
  const auto has_large_terms = [&](std::int64_t k) {
    constexpr std::int64_t step = 61;  // Seldom a multiple of a signal's period.
    double total = 0;
    return row.visit_terms(0, k, step, [&](double a, double v) {
      total += std::abs(a * v);
      return total >= floor;
    });
  };
  const double* y = row.outputs();
  for (std::int64_t k = first; k < last; ++k) {
    if (!is_small(y[k]) || has_large_terms(k)) {
      continue;
    }
    host::poll_interrupt();
    const std::int64_t end = std::min(k + 64, last);
    if (std::count_if(y + k, y + end, is_small) < few) {
      row.sum_alone(k);
    } else {
      row.sum(k, end);
      k = end - 1;
    }
  }
}

// Calls `f(rows, first, last)` on pieces of the rows of a box, each of at most `width` columns.
template <class Rows, class F>
void for_each_piece(const Correlation& sums, const Dims& origin, const Dims& box,
                    std::int64_t width, double column_cycles, const F& f) {
  const std::int64_t each = (box.back() + width - 1) / width;
  const double cycles = 50 + column_cycles * static_cast<double>(std::min(width, box.back()));
  parallel_ranges(element_count(box) / box.back() * each, cycles, [&](auto begin, auto end) {
    Rows rows(sums);
    for (std::int64_t piece = begin; piece < end; ++piece) {
      host::poll_interrupt();
      if (piece == begin || piece % each == 0) {
        rows.move_to(piece / each, origin, box);
      }
      const std::int64_t first = piece % each * width;
      f(rows, origin.back() + first, origin.back() + std::min(first + width, box.back()));
    }
  });
}

template <class T, int Height>
void sum_all(const Correlation& sums, bool zero_wins) {
  Dims box = sums.y.dims();
  if (Height > 1) {
    box.end()[-2] = (box.end()[-2] + Height - 1) / Height;
  }
  const double terms = direct_cost(sums) / static_cast<double>(element_count(box));
  const bool is_alone = Height == 1 && sums_alone(sums);
  const auto sum = [&](OutputRows<T, Height>& rows, std::int64_t first, std::int64_t last) {
    for (std::int64_t k = first; is_alone && k < last; ++k) {
      rows.sum_alone(k);
    }
    if (!is_alone) {
      rows.sum(first, last);
    }
    if constexpr (std::is_floating_point_v<T>) {
      settle_nans(rows, first, last, zero_wins);
    }
  };
  for_each_piece<OutputRows<T, Height>>(sums, Dims(sums.rank()), box, terms > 1024 ? 64 : 1024,
                                        1 + terms / 6, sum);
}

}  // namespace

double direct_cost(const Correlation& sums) {
  double terms = 1;
  for (int axis = 0; axis < sums.rank(); ++axis) {
    const std::int64_t length = sums.y.dim(axis);
    const std::int64_t taps = sums.taps(axis);
    const auto triangle = [](std::int64_t t) { return t > 0 ? double(t) * double(t + 1) / 2 : 0; };
    // The pairs with k + j < t.
    const auto below = [&](std::int64_t t) {
      return triangle(t) - triangle(t - length) - triangle(t - taps) + triangle(t - length - taps);
    };
    terms *= below(sums.a.dim(axis) - sums.offsets[axis]) - below(-sums.offsets[axis]);
  }
  return stacks_rows(sums) ? 0.7 * terms : terms;
}

void sum_directly(const Correlation& sums, bool zero_wins) {
  if (stacks_rows(sums)) {
    sum_all<double, 4>(sums, zero_wins);
  } else if (is_floating(sums.y.dtype())) {
    sum_all<double, 1>(sums, zero_wins);
  } else {
    sum_all<std::uint64_t, 1>(sums, false);
  }
}

void sum_small_outputs(const Correlation& sums, const Dims& origin, const Dims& box, double floor) {
  for_each_piece<OutputRows<double, 1>>(sums, origin, box, 1024, 8,
                                        [floor](auto& row, std::int64_t first, std::int64_t last) {
                                          sum_small(row, first, last, floor);
                                        });
}

}  // namespace pullback::detail
