#include "pullback/root/sparse_newton.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <ranges>
#include <utility>

#include "pullback/core/host.h"
#include "pullback/root/iterate.h"
#include "pullback/root/tolerances.h"

namespace pullback::detail::newton {
namespace {

using sparse::detail::Factors;

// A full step at a double root leaves a quarter of itself to do, and at a simple one next to none.
constexpr double slow_contraction = 0.2;
constexpr double fast_contraction = 0.05;
constexpr int halvings_of_multiple_root = 4;
// Of an unknown's size. A step that only noise in f asks for may be this long, if f is that
// ill-conditioned.
constexpr double most_noise = 1e-3;

bool all_finite(const Vector& x) {
  return std::ranges::all_of(x, [](double y) { return std::isfinite(y); });
}

struct Point {
  Vector x;
  Vector residuals;
  Vector noise;  // Of each residual.
  std::unique_ptr<Factors> factors;
  Vector step;
  // For each unknown, how large it would have to be to matter as much as the other terms of some
  // equation. So one that is zero by symmetry has a size too.
  Vector sizes;
};

class Search {
 public:
  Search(SparseEquations& equations, const sparse::PatternPtr& pattern,
         const SparseSettings& settings, std::size_t size)
      : equations_(equations), pattern_(pattern), settings_(settings), reach_(size) {}

  Status run(Vector start) {
    best = assess(equations_.confined(std::move(start)));
    steps = 1;
    if (const Status status = flaw_of(best); status != searching) {
      return status;
    }
    Status status = searching;
    for (double damping = 1; status == searching;) {
      host::poll_interrupt();
      status = try_step(damping);
      const double least = settings_.epsilon * settings_.epsilon;
      status =
          status == searching && (steps >= settings_.max_steps || damping < least) ? lost : status;
    }
    const auto is_close = [&](std::size_t i) {
      return std::abs(best.step[i]) <= most_noise * std::max(best.sizes[i], reach_[i]);
    };
    return halvings_ >= halvings_of_multiple_root && for_all(is_close) ? singular : status;
  }

  [[nodiscard]] Index culprit() const {
    if (best.factors->fault != sparse::detail::no_fault) {
      return best.factors->culprit;
    }
    const auto left = [&](Index i) { return std::fmax(std::abs(best.step[i]) / best.sizes[i], 0); };
    return std::ranges::max(std::views::iota(Index{0}, std::ssize(reach_)), {}, left);
  }

  Point best;
  std::int64_t steps = 0;

 private:
  template <class Test>
  [[nodiscard]] bool for_all(const Test& test) const {
    return std::ranges::all_of(std::views::iota(std::size_t{0}, reach_.size()), test);
  }

  // Near a root at exactly zero, rounding shrinks with x and would never end the search. So an
  // unknown is followed down to this part of the largest that it has been.
  [[nodiscard]] double depth() const {
    const double square = settings_.epsilon * settings_.epsilon;
    return square * square;
  }

  [[nodiscard]] Vector moved(double damping) const {
    Vector x = best.x;
    for (std::size_t i = 0; i < x.size(); ++i) {
      x[i] += damping * best.step[i];
    }
    return equations_.confined(std::move(x));
  }

  Point assess(Vector x) {
    auto [residuals, entries, errors] = equations_.linearise(x);
    Point point{std::move(x), std::move(residuals), std::move(errors)};
    point.factors = std::make_unique<Factors>(pattern_, sparse::detail::Factoring::lu,
                                              std::move(entries), 4 * settings_.least_error);
    point.step = step_for(point, point.residuals);
    point.sizes.assign(point.x.size(), std::numeric_limits<double>::infinity());
    const Vector& slopes = point.factors->values;
    const double epsilon = settings_.epsilon;
    for (Index row = 0; row < pattern_->height; ++row) {
      double& noise = point.noise[row];
      for (Index at = pattern_->starts[row]; at < pattern_->starts[row + 1]; ++at) {
        const Index i = pattern_->columns[at];
        const double rounding = 4 * epsilon * std::abs(point.x[i]) + depth() * reach_[i];
        noise += std::abs(slopes[at]) * std::max(rounding, std::numeric_limits<double>::min());
      }
      for (Index at = pattern_->starts[row]; at < pattern_->starts[row + 1]; ++at) {
        double& size = point.sizes[pattern_->columns[at]];
        size = std::fmin(size, noise / (4 * settings_.least_error) / std::abs(slopes[at]));
      }
    }
    for (std::size_t i = 0; i < point.x.size(); ++i) {
      point.sizes[i] = std::max({point.sizes[i], std::abs(point.x[i]), std::abs(point.step[i])});
    }
    return point;
  }

  static Vector step_for(const Point& point, Vector residuals) {
    std::ranges::transform(residuals, residuals.begin(), std::negate());
    point.factors->solve(residuals.data(), false);
    return residuals;
  }

  static Status flaw_of(const Point& point) {
    const sparse::detail::Fault fault = point.factors->fault;
    if (fault == sparse::detail::not_finite || !all_finite(point.residuals)) {
      return not_finite;
    }
    const bool is_unsolved =
        std::ranges::any_of(point.step, [](double y) { return std::isnan(y); });
    return fault != sparse::detail::no_fault || is_unsolved ? singular : searching;
  }

  // The largest part of its size by which an unknown moves.
  [[nodiscard]] double relative_length(const Vector& step) const {
    double longest = 0;
    for (std::size_t i = 0; i < step.size(); ++i) {
      longest = best.sizes[i] > 0 ? std::max(longest, std::abs(step[i]) / best.sizes[i]) : longest;
    }
    return longest;
  }

  // Deuflhard's test: the old Jacobian asks for a shorter step from the trial point. Unknowns that
  // are still next to zero can fail that in their own units at any damping. So the plain length may
  // pass instead, unless it has let an equation overshoot.
  [[nodiscard]] bool is_better(const Vector& residuals, const Vector& next, double damping) const {
    const double allowed = 1 - damping / 4;
    if (relative_length(next) <= allowed * relative_length(best.step)) {
      return true;
    }
    const auto length = [](const Vector& x) {
      return std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0));
    };
    return length(next) <= allowed * length(best.step) && for_all([&](std::size_t row) {
             double terms = std::abs(best.residuals[row]) + best.noise[row];
             for (Index at = pattern_->starts[row]; at < pattern_->starts[row + 1]; ++at) {
               terms += damping / 2 *
                        std::abs(best.factors->values[at] * best.step[pattern_->columns[at]]);
             }
             return residuals[row] * best.residuals[row] >= 0 || std::abs(residuals[row]) <= terms;
           });
  }

  [[nodiscard]] bool may_be_hidden_noise() const {
    return for_all([&](std::size_t i) {
      const double least = settings_.least_sizes.empty() ? 0 : settings_.least_sizes[i];
      return std::abs(best.step[i]) <= settings_.hidden_error * std::max(best.sizes[i], least);
    });
  }

  Status finish() {
    best.x = moved(1);
    clear_remnants();
    return found;
  }

  // Each step towards a root at exactly zero leaves a rounding error of the step before.
  void clear_remnants() {
    Vector cleared = best.x;
    for (std::size_t i = 0; i < cleared.size(); ++i) {
      cleared[i] = std::abs(cleared[i]) <= depth() * reach_[i] ? 0 : cleared[i];
    }
    if (cleared == best.x || cleared != equations_.confined(cleared)) {
      return;
    }
    try {
      const Vector before = equations_.residuals(best.x);
      const Vector after = equations_.residuals(cleared);
      if (for_all([&](std::size_t i) { return std::abs(after[i]) <= std::abs(before[i]); })) {
        best.x = std::move(cleared);
      }
    } catch (const Error& error) {
      if (!is_caused_by_numbers(error.kind())) {
        throw;
      }
    }
  }

  // Sets the damping of the next.
  Status try_step(double& damping) {
    const double length = relative_length(best.step);
    const bool is_noise =
        for_all([&](std::size_t i) { return std::abs(best.residuals[i]) <= best.noise[i]; });
    if (is_noise && length <= std::pow(settings_.epsilon, 2.0 / 3)) {
      return finish();
    }
    ++steps;
    try {
      Vector x = moved(damping);
      const Vector residuals = equations_.residuals(x);
      const Vector next = step_for(best, residuals);
      if (!all_finite(next)) {
        damping *= retreat_factor;
        return searching;
      }
      if (!is_better(residuals, next, damping)) {
        const bool is_hidden = damping <= closer_look && may_be_hidden_noise();
        damping /= 2;
        return (is_noise && length <= most_noise) || is_hidden ? finish() : searching;
      }
      const double contraction = damping == 1 ? relative_length(next) / length : 1;
      halvings_ = contraction < fast_contraction && !is_noise       ? 0
                  : damping == 1 && contraction >= slow_contraction ? halvings_ + 1
                                                                    : halvings_;
      const auto is_short = [&](std::size_t i) {
        return std::abs(best.step[i]) <= settings_.atol + settings_.rtol * std::abs(best.x[i]);
      };
      if (contraction < slow_contraction && for_all(is_short)) {
        return finish();
      }
      return move_to(std::move(x), damping);
    } catch (const Error& error) {
      if (!is_caused_by_numbers(error.kind())) {
        throw;
      }
      damping *= retreat_factor;
      return searching;
    }
  }

  Status move_to(Vector x, double& damping) {
    for (std::size_t i = 0; i < x.size(); ++i) {
      reach_[i] = std::max({reach_[i], std::abs(x[i]), std::abs(best.x[i])});
    }
    Point point = assess(std::move(x));
    const Status flaw = flaw_of(point);
    const bool is_root = std::ranges::all_of(point.residuals, [](double r) { return r == 0; });
    if (flaw == searching || is_root) {
      best = std::move(point);
    }
    damping = flaw == searching ? std::min(4 * damping, 1.0) : damping / 2;
    return is_root ? flaw : searching;
  }

  SparseEquations& equations_;
  const sparse::PatternPtr& pattern_;
  const SparseSettings& settings_;
  Vector reach_;  // The largest that each unknown has been.
  int halvings_ = 0;
};

}  // namespace

SparseOutcome search_sparsely(SparseEquations& equations, const sparse::PatternPtr& pattern,
                              const SparseSettings& settings, Vector start) {
  Search search(equations, pattern, settings, start.size());
  const Status status = search.run(std::move(start));
  const Index culprit = status == found ? -1 : search.culprit();
  return {status, search.steps, std::move(search.best.x), culprit};
}

}  // namespace pullback::detail::newton
