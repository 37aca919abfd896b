// The factors of one matrix, as the operations on them need them.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "pullback/sparse/kernels/linear_solver.h"

namespace pullback::sparse::detail {

enum class Factoring : std::uint8_t { lu, cholesky };

// NOLINTNEXTLINE(cppcoreguidelines-use-enum-class): they are used as numbers.
enum Fault : std::uint8_t { no_fault, not_finite, unmatched, singular, indefinite };

// After a fault, all results are NaN. It computes in float64, and is safe from several threads.
class Factors {
 public:
  // `accuracy` is the relative error of the values, within which the matrix must not be singular.
  // For Cholesky's, the pattern and the values must be symmetric.
  // A caller with many patterns keeps the `plan` of each.
  Factors(PatternPtr pattern, Factoring factoring, std::vector<double> given, double accuracy,
          std::shared_ptr<const SupernodalPlan> plan = nullptr);

  // In place. Zeros give zeros even after a fault, as in `chain`. A solution that cannot be made
  // to satisfy its equations is NaN.
  void solve(double* x, bool transposed) const;
  // These two are for Cholesky's.
  [[nodiscard]] double logdet() const;
  void invert(std::span<const double* const> directions, double* result) const;

  const std::vector<double> values;
  Fault fault = no_fault;
  Index culprit = 0;  // The unknown at fault.

 private:
  void solve_plainly(double* x, bool transposed) const;
  [[nodiscard]] bool solve_by_lu(double* x, bool transposed) const;
  // For when the first factors prove too rough. They are made once, on demand.
  [[nodiscard]] const PivotedLu& pivoted() const;
  [[nodiscard]] Index find_undetermined(double accuracy);

  PatternPtr pattern_;
  std::optional<LinearSolver> lu_;  // Dropped if it is too rough for any solve.
  mutable std::once_flag pivoting_;
  mutable std::unique_ptr<PivotedLu> pivoted_;
  std::shared_ptr<const SupernodalPlan> plan_;
  std::optional<SupernodalFactors> cholesky_;
};

}  // namespace pullback::sparse::detail
