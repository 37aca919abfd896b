#include "pullback/sparse/kernels/factors.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "pullback/sparse/kernels/conditioning.h"
#include "pullback/sparse/kernels/selected_inverse.h"

namespace pullback::sparse::detail {
namespace {

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

bool is_zero(const double* x, Index size) {
  return std::all_of(x, x + size, [](double element) { return element == 0; });
}

}  // namespace

Factors::Factors(PatternPtr pattern, Factoring factoring, std::vector<double> given,
                 double accuracy, std::shared_ptr<const SupernodalPlan> plan)
    : values(std::move(given)), pattern_(std::move(pattern)) {
  const auto blame = [this](Fault kind, Index unknown) {
    fault = unknown < 0 ? no_fault : kind;
    culprit = unknown;
    return unknown >= 0;
  };
  const auto wrong = std::ranges::find_if_not(values, [](double x) { return std::isfinite(x); });
  if (wrong != values.end()) {
    blame(not_finite, pattern_->columns[wrong - values.begin()]);
    return;
  }
  if (factoring == Factoring::cholesky) {
    plan_ = plan != nullptr ? std::move(plan) : cholesky_plan(*pattern_);
    cholesky_.emplace(*plan_, /*is_symmetric=*/true);
    if (blame(indefinite, cholesky_->factor_symmetric(values.data()))) {
      return;
    }
  } else {
    const std::shared_ptr<const LuPlan> general = lu_plan(pattern_);
    if (blame(unmatched, general->unmatched)) {
      return;
    }
    lu_.emplace(general).factor(values.data());
  }
  blame(singular, find_undetermined(accuracy));
}

Index Factors::find_undetermined(double accuracy) {
  const auto solve = [this](double* x, bool transposed) { solve_plainly(x, transposed); };
  const System system{*pattern_, values.data(), solve};
  const Verdict verdict = undetermined_unknown(system, accuracy);
  if (!verdict.blames_factors || cholesky_) {
    return verdict.unknown;
  }
  lu_.reset();
  const Verdict second = undetermined_unknown(system, accuracy);
  // The first names it better: a pivot of exactly zero leaves the second nothing to look at.
  return second.unknown < 0 ? -1 : verdict.unknown;
}

const PivotedLu& Factors::pivoted() const {
  std::call_once(pivoting_, [this] {
    pivoted_ = std::make_unique<PivotedLu>(*pattern_);
    pivoted_->factor(values.data(), 1);
  });
  return *pivoted_;
}

void Factors::solve_plainly(double* x, bool transposed) const {
  if (cholesky_) {
    cholesky_->solve(x, 1, false);
  } else if (lu_) {
    lu_->solve(x, transposed);
  } else {
    pivoted().solve(x, 1, transposed);
  }
}

void Factors::solve(double* x, bool transposed) const {
  if (is_zero(x, pattern_->height)) {
    return;
  }
  if (fault == no_fault && cholesky_) {  // Its factors cannot grow.
    solve_plainly(x, transposed);
  } else if (fault != no_fault || !solve_by_lu(x, transposed)) {
    std::fill_n(x, pattern_->height, not_a_number);
  }
}

bool Factors::solve_by_lu(double* x, bool transposed) const {
  const std::vector<double> given(x, x + pattern_->height);
  const auto first = [this](double* side, bool flipped) { solve_plainly(side, flipped); };
  if (solve_refining({*pattern_, values.data(), first}, x, transposed)) {
    return true;
  }
  std::ranges::copy(given, x);
  const auto second = [this](double* side, bool flipped) { pivoted().solve(side, 1, flipped); };
  return lu_ && solve_refining({*pattern_, values.data(), second}, x, transposed) &&
         std::all_of(x, x + pattern_->height, [](double y) { return std::isfinite(y); });
}

double Factors::logdet() const {
  if (fault != no_fault || !cholesky_) {
    return not_a_number;
  }
  // The exponents are added apart, and exactly.
  double product = 1;
  Index exponents = 0;
  for (const Index entry : plan_->diagonal) {
    int own = 0;
    int carried = 0;
    product *= std::frexp(cholesky_->lower()[plan_->slots[entry]], &own);
    product = std::frexp(product, &carried);
    exponents += own + carried;
  }
  // Near a determinant of 1, neither term is then larger than the result.
  const Index shift = product < std::sqrt(0.5) ? 1 : 0;
  return std::log(shift == 1 ? 2 * product : product) +
         static_cast<double>(exponents - shift) * std::log(2.0);
}

void Factors::invert(std::span<const double* const> directions, double* result) const {
  const Index size = pattern_->size();
  if (std::ranges::any_of(directions, [&](const double* x) { return is_zero(x, size); })) {
    std::fill_n(result, size, 0.0);
  } else if (fault != no_fault || !cholesky_) {
    std::fill_n(result, size, not_a_number);
  } else {
    selected_inverse(*cholesky_, directions, result);
  }
}

}  // namespace pullback::sparse::detail
