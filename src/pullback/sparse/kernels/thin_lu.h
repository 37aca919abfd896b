// L U of a matrix that fills in little, element by element, with its pivots in a fixed order. As in
// KLU's refactorisation, nothing is searched for. Once it has run often, it becomes machine code.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

#include "pullback/codegen/kernel_cache.h"
#include "pullback/core/cache.h"
#include "pullback/sparse/kernels/ordering.h"

namespace pullback::sparse::detail {

// Its arrays have `width` lanes: element i of a lane is at i * width + lane. A lane's result
// depends on neither the others nor the width.
class ThinLu {
 public:
  // Pivot k is in the column order[k], and in the row rows[order[k]].
  ThinLu(const Pattern& pattern, const Numbers& rows, Numbers order);

  // The elements of the factors. One more follows them: the growth, as `SupernodalFactors` has it.
  [[nodiscard]] Index size() const { return std::ssize(columns_); }
  // The element that is the reciprocal of an unknown's pivot.
  [[nodiscard]] Index pivot_of(Index unknown) const { return diagonal_[places_[unknown]]; }

  void factor(const double* values, double* factors, int width) const {
    run(Task::factor, values, factors, width);
  }
  // In place.
  void solve(const double* factors, double* x, int width, bool transposed) const {
    run(transposed ? Task::solve_transposed : Task::solve, factors, x, width);
  }

 private:
  enum class Task : std::uint8_t { factor, solve, solve_transposed };

  struct Code {
    std::atomic<Index> runs = 0;
    pullback::detail::Once<pullback::detail::Kernel> kernels[4];  // For widths 1, 2, 4 and 8.
  };

  void run(Task task, const double* given, double* result, int width) const {
    const auto& kernel =
        code_[static_cast<int>(task)].kernels[std::countr_zero(static_cast<unsigned>(width))];
    if (const auto* compiled = kernel.peek()) {
      void* const ports[] = {const_cast<double*>(given), result};
      compiled->run(ports, 1);
    } else {
      run_without_kernel(task, given, result, width);
    }
  }
  void run_without_kernel(Task task, const double* given, double* result, int width) const;
  [[nodiscard]] pullback::detail::Kernel compile(Task task, int width) const;

  // On doubles, and on the scalars of a program. `work` has an element for each unknown.
  template <class Given, class Result, class T>
  void perform(Task task, const Given& given, const Result& result, T* work, T zero) const;
  template <class Given, class Result, class T>
  void eliminate(const Given& values, const Result& factors, T* work, T zero) const;

  Numbers column_order_;
  Numbers row_order_;
  Numbers places_;
  // The factors by rows, in the order of the pivots.
  Numbers starts_;
  Numbers diagonal_;
  std::vector<std::int32_t> columns_;
  Numbers sources_;  // The entry of the matrix at each element, or -1.
  Numbers mirrors_;  // For an element (i, k) of L, the element (k, i) of U, or -1.
  Index multiplications_ = 0;
  mutable Code code_[3];
};

}  // namespace pullback::sparse::detail
