// As in LINPACK, a swap moves only the columns that are still to be eliminated, so that the
// multipliers stay inside the band. The diagonal holds the reciprocals of the pivots.
#include "pullback/ode/stepping/lane_lu.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "pullback/core/host.h"
#include "pullback/ode/lanes/vector_math.h"

namespace pullback::detail::integration {
namespace {

enum class Task : std::uint8_t { factor, solve, solve_transposed };

// All of it is inlined into `run`, to be compiled for each CPU.
template <int Width>
struct Algorithms {
  // One past the last row that column k reaches, and one past the last column that row k fills.
  [[nodiscard]] Index bottom(Index k) const { return std::min(lu.size, k + lu.band + 1); }
  [[nodiscard]] Index right(Index k) const { return std::min(lu.size, k + 2 * lu.band + 1); }

  // out -= a b, lane by lane.
  [[gnu::always_inline]] static void subtract(double* out, const double* a, const double* b) {
#pragma omp simd
    for (int lane = 0; lane < Width; ++lane) {
      out[lane] -= a[lane] * b[lane];
    }
  }

  [[gnu::always_inline]] static void scale(double* out, const double* factor) {
#pragma omp simd
    for (int lane = 0; lane < Width; ++lane) {
      out[lane] *= factor[lane];
    }
  }

  // The size of an element depends on the units of two states, so it cannot choose the pivot. The
  // product around a loop of two states does not: rows are swapped where that outweighs the
  // product of their diagonal elements.
  [[gnu::always_inline]] void pivot(Index k, int lane, Index* pivots, Index& swapped_to) const {
    Index best = k;
    double heaviest = 2 * std::abs(lu.at(k, k)[lane]);
    for (Index i = k + 1; i < bottom(k); ++i) {
      const double loop = std::abs(lu.at(i, k)[lane] * lu.at(k, i)[lane]);
      if (loop > heaviest * std::abs(lu.at(i, i)[lane])) {
        heaviest = loop / std::abs(lu.at(i, i)[lane]);
        best = i;
      }
    }
    const bool grows = best == k ? lu.at(k, k)[lane] * (*shift)[lane] < 0
                                 : lu.at(best, k)[lane] * lu.at(k, best)[lane] > 0;
    growing[k] |= only_if(grows && k > swapped_to, lane);
    swapped_to = best != k ? std::max(swapped_to, best) : swapped_to;
    pivots[k * Width + lane] = best;
    for (Index j = k; j < right(k) && best != k; ++j) {
      std::swap(lu.at(k, j)[lane], lu.at(best, j)[lane]);
    }
    lu.at(k, k)[lane] = 1 / lu.at(k, k)[lane];
  }

  [[gnu::always_inline]] void factor(Index* pivots) const {
    Index swapped_to[Width];
    std::fill_n(swapped_to, Width, -1);
    for (Index k = 0; k < lu.size; ++k) {
      if (k % 64 == 63) {
        host::poll_interrupt();
      }
      for (int lane = 0; lane < Width; ++lane) {
        pivot(k, lane, pivots, swapped_to[lane]);
      }
      const double* top = lu.at(k, k);
      const Index columns = right(k) - k;
      for (Index i = k + 1; i < bottom(k); ++i) {
        double* row = lu.at(i, k);
        scale(row, top);
        if constexpr (Width == 1) {
          if (const double multiplier = row[0]; multiplier != 0) {
#pragma omp simd
            for (Index j = 1; j < columns; ++j) {
              row[j] -= multiplier * top[j];
            }
          }
        } else {
          for (Index j = 1; j < columns; ++j) {
            subtract(row + j * Width, row, top + j * Width);
          }
        }
      }
    }
  }

  [[gnu::always_inline]] void swap_rows(double* x, Index k) const {
    for (int lane = 0; lane < Width; ++lane) {
      std::swap(x[k * Width + lane], x[lu.pivots[k * Width + lane] * Width + lane]);
    }
  }

  [[gnu::always_inline]] void solve(double* x) const {
    for (Index k = 0; k < lu.size; ++k) {
      swap_rows(x, k);
      for (Index i = k + 1; i < bottom(k); ++i) {
        subtract(x + i * Width, lu.at(i, k), x + k * Width);
      }
    }
    for (Index k = lu.size - 1; k >= 0; --k) {
      for (Index j = right(k) - 1; j > k; --j) {
        subtract(x + k * Width, lu.at(k, j), x + j * Width);
      }
      scale(x + k * Width, lu.at(k, k));
    }
  }

  [[gnu::always_inline]] void solve_transposed(double* x) const {
    for (Index k = 0; k < lu.size; ++k) {
      scale(x + k * Width, lu.at(k, k));
      for (Index j = k + 1; j < right(k); ++j) {
        subtract(x + j * Width, lu.at(k, j), x + k * Width);
      }
    }
    for (Index k = lu.size - 1; k >= 0; --k) {
      for (Index i = k + 1; i < bottom(k); ++i) {
        subtract(x + k * Width, lu.at(i, k), x + i * Width);
      }
      swap_rows(x, k);
    }
  }

  [[gnu::always_inline]] void run(Task task, double* x, Index* pivots) const {
    if (task == Task::factor) {
      factor(pivots);
    } else if (task == Task::solve) {
      solve(x);
    } else {
      solve_transposed(x);
    }
  }

  const LaneLu& lu;
  const PerLane* shift;  // These two are for factoring.
  Mask* growing;
};

PULLBACK_SIMD_CLONES void run(const LaneLu& lu, Task task, double* x, Index* pivots = nullptr,
                              const PerLane* shift = nullptr, Mask* growing = nullptr) {
  switch (lu.width) {
    case 1:
      return Algorithms<1>{lu, shift, growing}.run(task, x, pivots);
    case 2:
      return Algorithms<2>{lu, shift, growing}.run(task, x, pivots);
    case 4:
      return Algorithms<4>{lu, shift, growing}.run(task, x, pivots);
    default:
      return Algorithms<max_width>{lu, shift, growing}.run(task, x, pivots);
  }
}

}  // namespace

// A row of a band has room for the columns from `band` before its diagonal to 2 `band` after it.
LaneLu::LaneLu(Index size, Index band, int width)
    : size(size),
      band(band),
      width(width),
      elements(storage(size, band), width),
      pivots(size * width),
      growing(size),
      stride_(is_dense() ? size : 3 * band),
      origin_(is_dense() ? 0 : band) {}

Index LaneLu::storage(Index size, Index band) {
  return size * (band == size - 1 ? size : 3 * band + 1);
}

void LaneLu::factor(const PerLane& shift) {
  std::ranges::fill(growing, 0);
  run(*this, Task::factor, nullptr, pivots.data(), &shift, growing.data());
  any_growing = std::reduce(growing.begin(), growing.end(), Mask{0}, std::bit_or());
}

void LaneLu::solve(double* x) const { run(*this, Task::solve, x); }
void LaneLu::solve_transposed(double* x) const { run(*this, Task::solve_transposed, x); }

}  // namespace pullback::detail::integration
