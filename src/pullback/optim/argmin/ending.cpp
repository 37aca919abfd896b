// How a `Descent` ends, and what it then reports.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "pullback/core/scattered.h"
#include "pullback/optim/argmin/descent.h"

namespace pullback::detail::descent {
namespace {

// A chain of n Rosenbrock valleys takes about 2n trials.
constexpr std::int64_t trials_of_any_block = 1000;
constexpr std::int64_t trials_of_each_unknown = 8;
constexpr std::int64_t most_hindered_trials = 9000;
// After so many steps in a row with less curvature, f counts as levelling off.
constexpr int many_fading_steps = 16;

}  // namespace

void Descent::count_trial() {
  const bool levels_off = fading_steps_ > many_fading_steps;
  hindered_trials_ = levels_off || is_blocked() ? hindered_trials_ + 1 : 0;
  if (status == searching && sides_ == 0 &&
      (trials_ > trials_of_any_block + trials_of_each_unknown * std::ssize(step_) ||
       hindered_trials_ > most_hindered_trials)) {
    status = is_blocked() ? obstacle_ : levels_off ? flat : lost;
  }
}

void Descent::finish() {
  is_definite_ = curvature.is_sound(best.hessian);
  status = is_definite_ ? found : flat;
  if (is_definite_ && accuracy_.has_pieces) {
    status = searching;
    for (std::size_t i = 0; i < step_.size(); ++i) {
      const double near = std::sqrt(accuracy_.epsilon) * stride_[i];
      step_[i] = scattered(i) * std::max({near, 16 * std::abs(step_[i]), 16 * rounding(i)});
    }
    is_probing_ = true;
    sides_ = 1;
    place(1);
  }
}

// The minimum may be where a curved piece meets a flat one, as that of max(x, 0)^2 is.
void Descent::look_around() {
  if (trial.is_finite() && !has_same_hessian()) {
    Curvature beside(block_, accuracy_.epsilon);
    if (!beside.factor(trial.hessian) || !beside.is_sound(trial.hessian)) {
      curvature.culprit = beside.culprit;
      is_definite_ = false;
      status = flat;
      return;
    }
  }
  status = ++sides_ > 2 ? found : searching;
  place(-1);
}

bool Descent::is_blocked() const {
  return obstacle_ != lost && clear_steps_ <= (obstacle_ == kink ? 2 : 3);
}

void Descent::give_up(Status cause) {
  const bool is_level = is_fading_ || fading_steps_ > many_fading_steps || !is_definite_;
  status = is_blocked() ? obstacle_ : cause == lost && is_level ? flat : cause;
}

// The minimum lies between two floats, and f is higher at the nearer by half the gain.
double Descent::error_of_integral() const {
  double coarseness = 0;
  for (Index i = 0; i < std::ssize(step_); ++i) {
    coarseness += curvature.diagonal(best.hessian, i) * rounding(i) * rounding(i);
  }
  const double epsilon = accuracy_.epsilon;
  const double limit = static_cast<double>(step_.size()) / std::sqrt(epsilon);
  return (epsilon * curvature.inflation(best.hessian, limit) + std::min(gain_, coarseness)) / 2;
}

Index Descent::culprit() const {
  const auto left = [&](Index i) { return std::fmax(std::abs(step_[i]) / reach_[i], 0); };
  return status == flat && !is_definite_
             ? curvature.culprit
             : std::ranges::max(std::views::iota(Index{0}, std::ssize(step_)), {}, left);
}

}  // namespace pullback::detail::descent
