#include "pullback/sparse/kernels/linear_solver.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "pullback/graph/lists.h"

namespace pullback::sparse::detail {
namespace {

// In nanoseconds on an AMD EPYC: a multiplication by itself, one in a front, and a front.
constexpr double thin_time = 1;
constexpr double dense_time = 0.15;
constexpr double front_time = 150;

// Rounding errors are |L||U| times epsilon. Its ratio to the matrix depends on the units of rows
// and columns, except on the diagonal. A small pivot shows there, at the last unknown of any loop
// that it lies on. Each unknown adds up to about 1 for a matrix with a dominant diagonal.
constexpr double most_growth = 1e5;
constexpr double usual_growth = 4;

constexpr std::size_t kept_plans = 4;

template <class Plan, class Make>
std::shared_ptr<const Plan> kept_plan(const Pattern& pattern, const Make& make) {
  static const auto* const plans = new pullback::detail::Recent<Plan, kept_plans>;
  return plans->get(
      pullback::detail::joined(Numbers{pattern.height}, pattern.starts, pattern.columns), make);
}

}  // namespace

LuPlan::LuPlan(PatternPtr given) : pattern(std::move(given)) {
  const Index size = pattern->height;
  const Numbers rows = match_rows(*pattern);
  if (const auto missing = std::ranges::find(rows, -1); missing != rows.end()) {
    unmatched = missing - rows.begin();
    return;
  }
  const Numbers places = inverted(rows);
  Numbers moved = pattern->rows();
  std::ranges::transform(moved, moved.begin(), [&](Index row) { return places[row]; });
  const PatternPtr symmetric =
      Pattern::of(size, size, moved, pattern->columns).pattern->symmetrised().pattern;
  const EliminationTree tree(*symmetric);
  const auto unknowns = static_cast<double>(size);
  double multiplications = 0;
  double entries = unknowns;
  for (const Index below : tree.below) {
    multiplications += static_cast<double>(below) * static_cast<double>(below);
    entries += 2 * static_cast<double>(below);
  }
  const double in_fronts = dense_time * multiplications + front_time * unknowns;
  factor_time = std::min(thin_time * multiplications, in_fronts);
  if (factor_time < in_fronts) {
    thin.emplace(*pattern, rows, tree.order);
    solve_time = thin_time * entries;
  } else {
    supernodal.emplace(*pattern, rows, *symmetric, tree);
    solve_time = 2 * dense_time * entries + front_time / 10 * unknowns;
  }
}

std::shared_ptr<const LuPlan> lu_plan(const PatternPtr& pattern) {
  return kept_plan<LuPlan>(*pattern, [&] { return std::make_shared<LuPlan>(pattern); });
}

std::shared_ptr<const SupernodalPlan> cholesky_plan(const Pattern& pattern) {
  return kept_plan<SupernodalPlan>(pattern, [&] {
    Numbers rows(pattern.height);
    std::iota(rows.begin(), rows.end(), 0);
    return std::make_shared<SupernodalPlan>(pattern, rows, pattern, EliminationTree(pattern));
  });
}

LinearSolver::LinearSolver(std::shared_ptr<const LuPlan> plan, int width)
    : plan_(std::move(plan)), width_(width) {
  if (plan_->thin) {
    thin_.resize((plan_->thin->size() + 1) * width);
  }
  for (int lane = 0; lane < width && plan_->supernodal; ++lane) {
    supernodal_.emplace_back(*plan_->supernodal, /*is_symmetric=*/false);
  }
}

void LinearSolver::factor(const double* values, unsigned lanes) {
  lanes_ = plan_->unmatched < 0 ? lanes : 0;
  pivoted_lanes_ = 0;
  if (plan_->thin) {
    plan_->thin->factor(values, thin_.data(), width_);
  }
  const double allowed = most_growth + usual_growth * static_cast<double>(plan_->pattern->height);
  for (int lane = 0; lane < width_; ++lane) {
    if ((lanes_ >> lane & 1U) == 0) {
      continue;
    }
    const double growth = plan_->thin ? thin_[plan_->thin->size() * width_ + lane]
                                      : supernodal_[lane].factor(values + lane, width_);
    if (growth <= allowed) {
      continue;
    }
    pivoted_.resize(width_);
    if (pivoted_[lane] == nullptr) {
      pivoted_[lane] = std::make_unique<PivotedLu>(*plan_->pattern);
    }
    pivoted_[lane]->factor(values + lane, width_);
    pivoted_lanes_ |= 1U << lane;
  }
}

void LinearSolver::solve_by_lanes(double* x, bool transposed) const {
  const Index size = plan_->pattern->height * width_;
  if (plan_->unmatched >= 0) {
    std::fill_n(x, size, std::numeric_limits<double>::quiet_NaN());
  }
  std::vector<double> thin_result;
  if (plan_->thin && lanes_ != pivoted_lanes_) {
    thin_result.assign(x, x + size);
    plan_->thin->solve(thin_.data(), thin_result.data(), width_, transposed);
  }
  for (int lane = 0; lane < width_; ++lane) {
    if ((lanes_ >> lane & 1U) == 0) {
      continue;
    }
    if ((pivoted_lanes_ >> lane & 1U) != 0) {
      pivoted_[lane]->solve(x + lane, width_, transposed);
    } else if (plan_->supernodal) {
      supernodal_[lane].solve(x + lane, width_, transposed);
    } else {
      for (Index at = lane; at < size; at += width_) {
        x[at] = thin_result[at];
      }
    }
  }
}

}  // namespace pullback::sparse::detail
