// Factor, solve and transposed solve, for square matrices of one pattern. Roots, stiff steps and
// `sparse::solve` all use it.
//
// The pivots are first taken in an order that the pattern alone decides. A matrix whose factors
// then grow is factored again with pivoting. So a result depends on its own matrix, and on nothing
// else.
#pragma once

#include <memory>
#include <optional>

#include "pullback/sparse/kernels/pivoted_lu.h"
#include "pullback/sparse/kernels/supernodal.h"
#include "pullback/sparse/kernels/thin_lu.h"

namespace pullback::sparse::detail {

struct LuPlan {
  explicit LuPlan(PatternPtr given);

  PatternPtr pattern;
  // An unknown that is left without an equation, or -1. With one, there is nothing else.
  Index unmatched = -1;
  // One of these two, by the fill.
  std::optional<ThinLu> thin;
  std::optional<SupernodalPlan> supernodal;
  // Rough times, in nanoseconds.
  double factor_time = 0;
  double solve_time = 0;
};

// The last few plans are kept, so that an equal pattern is not analysed again.
std::shared_ptr<const LuPlan> lu_plan(const PatternPtr& pattern);
// For a pattern that is symmetric, with its whole diagonal.
std::shared_ptr<const SupernodalPlan> cholesky_plan(const Pattern& pattern);

// It holds a matrix in each of `width` lanes: element i of a lane is at i * width + lane. A
// singular matrix gives solutions that are not finite, or huge.
class LinearSolver {
 public:
  explicit LinearSolver(std::shared_ptr<const LuPlan> plan, int width = 1);

  // `values` has one for each entry. A lane whose bit is not in `lanes` gets arbitrary solutions.
  void factor(const double* values, unsigned lanes = 1);
  // In place. Safe from several threads.
  void solve(double* x, bool transposed = false) const {
    if (pivoted_lanes_ == 0 && plan_->thin) {
      plan_->thin->solve(thin_.data(), x, width_, transposed);
    } else {
      solve_by_lanes(x, transposed);
    }
  }

  // The reciprocal of an unknown's pivot in the first order. Its sign is that of a ratio of minors.
  [[nodiscard]] double inverse_pivot(Index unknown, int lane) const {
    return plan_->thin ? thin_[plan_->thin->pivot_of(unknown) * width_ + lane]
                       : supernodal_[lane].inverse_pivot(unknown);
  }

 private:
  void solve_by_lanes(double* x, bool transposed) const;

  std::shared_ptr<const LuPlan> plan_;
  int width_;
  unsigned lanes_ = 0;
  unsigned pivoted_lanes_ = 0;
  std::vector<double> thin_;
  std::vector<SupernodalFactors> supernodal_;
  std::vector<std::unique_ptr<PivotedLu>> pivoted_;
};

}  // namespace pullback::sparse::detail
