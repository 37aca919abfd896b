#include "pullback/optim/argmin/descent.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <ranges>
#include <utility>

#include "pullback/core/scattered.h"

namespace pullback::detail::descent {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// The curvature has held if it has changed by no more than this part of itself.
constexpr double most_drift = 0.01;
constexpr int most_idle_steps = 64;
// Shifted steps creep along the floor of such a quadratic, and could never end at a sound Hessian.
constexpr int most_singular_steps = 4;

bool all_finite(const Vector& x) {
  return std::ranges::all_of(x, [](double y) { return std::isfinite(y); });
}

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

template <class Test>
bool for_all(const Vector& like, const Test& test) {
  return std::ranges::all_of(std::views::iota(std::size_t{0}, like.size()), test);
}

}  // namespace

bool Point::is_finite() const {
  return std::isfinite(value) && all_finite(x) && all_finite(gradient) && all_finite(hessian);
}

// A solve's errors largely cancel in a matrix that is singular by its structure.
Descent::Descent(const Block& block, const Accuracy& accuracy)
    : curvature(block, std::max(32 * accuracy.epsilon, accuracy.truncation / 3000)),
      block_(block),
      accuracy_(accuracy),
      slack_(std::max(std::pow(accuracy.epsilon, 0.75), accuracy.truncation)) {
  reach_.resize(block.unknowns.size());
  best = trial = {reach_, reach_, Vector(block.entries.size())};
  step_ = spare_ = reach_;
  stride_.resize(accuracy.has_pieces ? reach_.size() : 0);
}

double Descent::rounding(std::size_t i) const {
  const double least = accuracy_.epsilon > std::numeric_limits<double>::epsilon()
                           ? std::numeric_limits<float>::min()
                           : std::numeric_limits<double>::min();
  return 2 * accuracy_.epsilon * std::abs(best.x[i]) + least;
}

bool Descent::is_within_rounding() const {
  return for_all(step_, [&](std::size_t i) { return std::abs(step_[i]) <= rounding(i); });
}

double Descent::relative_length(const Vector& step) const {
  double longest = 0;
  for (std::size_t i = 0; i < step.size(); ++i) {
    longest = std::max(longest, std::abs(step[i]) / std::max(reach_[i], std::abs(step[i])));
  }
  return longest;
}

// Whether noise explains the gradient. Without `errors`, only the plainest kinds count.
bool Descent::is_stationary(const Errors* errors) const {
  const double epsilon = accuracy_.epsilon;
  const sparse::Pattern& pattern = *block_.pattern;
  const auto excess = [&](std::size_t i) {
    double explained = 0;
    for (Index at = pattern.starts[i]; at < pattern.starts[i + 1]; ++at) {
      explained += 4 * std::abs(best.hessian[at]) * rounding(pattern.columns[at]);
    }
    return std::abs(best.gradient[i]) - explained;
  };
  if (gain_ < epsilon * std::sqrt(epsilon) * best.size ||
      for_all(step_, [&](std::size_t i) { return excess(i) <= 0; })) {
    return true;
  }
  if (errors == nullptr) {
    return false;
  }
  const bool may_be_hidden =
      gain_ < std::max(std::sqrt(epsilon), accuracy_.truncation) * best.size ||
      relative_length(step_) <= std::max(std::cbrt(epsilon), accuracy_.truncation);
  return (accuracy_.truncation > 0 && may_be_hidden) ||
         for_all(step_, [&](std::size_t i) { return excess(i) <= (*errors)(i); }) ||
         (accuracy_.is_opaque && may_be_hidden);
}

LineSearch::Sample Descent::sample(const Point& point) const {
  return {point.value, slack_ * point.size, dot(point.gradient, step_),
          curvature.along(point.hessian, step_)};
}

bool Descent::curvature_holds() {
  const auto holds = [](double before, double after) {
    return std::abs(after - before) <= most_drift * before;
  };
  std::ranges::transform(trial.x, best.x, spare_.begin(), std::minus());
  const double before = curvature.along(best.hessian, spare_);
  const double after = curvature.along(trial.hessian, spare_);
  is_fading_ = after < (1 - most_drift) * before;
  const auto holds_alone = [&](std::size_t i) {
    return holds(curvature.diagonal(best.hessian, i), curvature.diagonal(trial.hessian, i));
  };
  if (!is_definite_ || !holds(before, after) || !for_all(step_, holds_alone)) {
    return false;
  }
  if (step_.size() == 1) {
    return true;
  }
  // Along the floor of a curved valley, all the curvature comes from being slightly off it.
  curvature.find_weak_direction(best.hessian, spare_);
  return holds(curvature.along(best.hessian, spare_), curvature.along(trial.hessian, spare_));
}

bool Descent::has_same_hessian() const {
  return for_all(best.hessian, [&, part = std::sqrt(accuracy_.epsilon)](std::size_t i) {
    return std::abs(trial.hessian[i] - best.hessian[i]) <= part * std::abs(best.hessian[i]);
  });
}

double Descent::step_from(const Point& point, Vector& step) const {
  std::ranges::transform(point.gradient, step.begin(), std::negate());
  curvature.solve(step);
  return -dot(point.gradient, step);
}

void Descent::advance(Errors errors) {
  if (sides_ > 0) {
    look_around();
    return;
  }
  if (!trial.is_finite()) {
    retreat(errors);
  } else if (++trials_ == 1 || is_probing_) {
    adopt(trials_ > 1 && curvature_holds());
  } else if (!follows_model(errors)) {
    const LineSearch::Sample own = sample(trial);
    if (line_.sees_jump(own) && !is_stationary()) {
      obstacle_ = kink;
      clear_steps_ = 0;
    }
    if (line_.accepts(own)) {
      curvature_holds();
      count_singular_step(own);
      adopt(false);
    } else {
      go_on(errors);
    }
  }
  count_trial();
}

// One that runs away is left to show that f has no bound.
void Descent::count_singular_step(const LineSearch::Sample& own) {
  if (is_definite_ || is_falling_ || trial.size > 2 * best.size || !has_same_hessian()) {
    singular_steps_ = 0;
    return;
  }
  const LineSearch::Sample origin = sample(best);
  const double surprise = own.slope - origin.slope - line_.length * origin.bend;
  if (curvature.is_barely_shifted() && origin.bend != 0 &&
      std::abs(surprise) <= -most_drift * origin.slope) {
    ++singular_steps_;
  }
}

void Descent::retreat(Errors errors) {
  if (sides_ > 0) {
    look_around();
    return;
  }
  if (++trials_ == 1) {
    // Derivatives may be missing at just this point, as those of a norm are at zero.
    best.x = trial.x;
    best.value = infinity;
    std::ranges::transform(best.x, reach_.begin(), [](double x) { return std::abs(x); });
    status = std::isfinite(trial.value) && all_finite(trial.x) ? searching : not_finite;
    probe(not_finite);
    return;
  }
  if (is_probing_) {
    status = suspicion_ == not_finite ? not_finite : edge;
    return;
  }
  obstacle_ = trial.value == -infinity || !all_finite(trial.x) ? unbounded : edge;
  clear_steps_ = 0;
  line_.retreat();
  go_on(errors);
}

// If the curvature holds along Newton's step, that step should leave next to nothing to do. Should
// it leave much, the gradient is noise or has jumped.
bool Descent::follows_model(Errors errors) {
  if (!is_newton_ || line_.length != 1 || !curvature_holds()) {
    return false;
  }
  const double gain = step_from(trial, spare_);
  if (gain < least_gain_ / 16 || relative_length(spare_) < least_length_ / 16) {
    adopt(true);
  } else if (is_stationary(&errors)) {
    finish();
  } else {
    return false;
  }
  return true;
}

void Descent::adopt(bool has_held) {
  const bool is_factored = is_definite_ && trial.hessian == best.hessian;
  idle_steps_ = trials_ == 1 || trial.value < best.value - slack_ * best.size ? 0 : idle_steps_ + 1;
  ++clear_steps_;
  fading_steps_ = is_fading_ ? fading_steps_ + 1 : idle_steps_ > 0 ? fading_steps_ : 0;
  for (std::size_t i = 0; i < stride_.size(); ++i) {
    stride_[i] = has_held ? std::max(stride_[i], std::abs(trial.x[i] - best.x[i])) : 0;
  }
  if (is_probing_ || !has_held) {
    least_gain_ = least_length_ = infinity;
  }
  is_probing_ = is_falling_ = false;
  std::swap(best, trial);
  for (std::size_t i = 0; i < reach_.size(); ++i) {
    reach_[i] = std::max(reach_[i], std::abs(best.x[i]));
  }
  is_definite_ = is_factored || curvature.factor(best.hessian);
  if (best.value < (accuracy_.epsilon > 1e-10 ? -1e37 : -1e300)) {
    status = unbounded;
  } else if (idle_steps_ > most_idle_steps) {
    give_up(lost);
  } else if (!is_definite_ && singular_steps_ > most_singular_steps) {
    status = flat;
  } else if (!is_definite_ || !aim_newton(has_held)) {
    aim_shifted();
  }
}

// It does under a prior that is narrower than the rounding of its mean.
bool Descent::last_digit_matters() {
  if (gain_ <= accuracy_.epsilon * best.size) {
    return false;
  }
  place(1);
  return trial.x != best.x;
}

bool Descent::aim_newton(bool has_held) {
  gain_ = step_from(best, step_);
  is_newton_ = std::isfinite(gain_);
  if (!is_newton_) {
    return false;
  }
  shifts_ = 0;
  least_gain_ = std::min(least_gain_, gain_);
  least_length_ = std::min(least_length_, relative_length(step_));
  // Digits far below the error of a solve would cost as much as the others.
  const double negligible = accuracy_.truncation / 3000;
  if (has_held && is_within_rounding() && last_digit_matters()) {
    begin_line(1);
  } else if (has_held && (is_within_rounding() || gain_ < negligible * negligible * best.size)) {
    finish();
  } else if (is_within_rounding()) {
    probe(flat);
  } else {
    // A solve may take very long at a wild point. The terms of a misfit cannot fall below zero.
    const bool is_wary = accuracy_.truncation > 0 && gain_ > 16 * best.size;
    begin_line(is_wary ? std::max(16 * best.size / gain_, 1e-3) : 1);
  }
  return true;
}

void Descent::aim_shifted() {
  is_newton_ = false;
  // With no curvature, a length is that over which the slope would double the terms.
  Vector lengths(step_.size());
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    const double length = std::sqrt(best.size) / std::abs(best.gradient[i]);
    lengths[i] = length > 1e-150 && length < 1e150 ? length : 1;
  }
  const bool is_shifted = !is_definite_ && curvature.factor_shifted(best.hessian, lengths);
  gain_ = is_shifted ? step_from(best, step_) : infinity;
  if (!std::isfinite(gain_)) {  // The curvature has all but underflowed.
    for (std::size_t i = 0; i < step_.size(); ++i) {
      const double size = best.gradient[i] == 0 ? 0 : reach_[i] > 0 ? reach_[i] : 1;
      step_[i] = -std::copysign(size, best.gradient[i]);
    }
    is_falling_ = true;
    begin_line(1);
    return;
  }
  // Symmetry can keep all the steps on a ridge.
  const bool is_settled = is_within_rounding() || is_stationary();
  const bool is_on_ridge = ++shifts_ % 4 == 0 && curvature.along(best.hessian, step_) > 0;
  if ((is_settled || is_on_ridge) && aim_along_negative_curvature()) {
    return;
  }
  if (is_settled) {
    probe(flat);
  } else {
    begin_line(1);
  }
}

bool Descent::aim_along_negative_curvature() {
  Vector direction = curvature.falling_direction(best.hessian);
  if (direction.empty()) {
    return false;
  }
  const double fall = std::max(gain_, best.size / 100);
  const double length = fall > 0 ? std::sqrt(fall / -curvature.along(best.hessian, direction)) : 1;
  const double factor = dot(best.gradient, direction) > 0 ? -length : length;
  std::ranges::transform(direction, step_.begin(), [&](double x) { return factor * x; });
  is_falling_ = true;
  begin_line(1);
  return true;
}

void Descent::begin_line(double first_length) {
  double shortest = 1;
  for (std::size_t i = 0; i < step_.size(); ++i) {
    shortest = std::min(shortest, rounding(i) / std::abs(step_[i]));
  }
  line_.begin(sample(best), first_length, std::max(shortest, std::numeric_limits<double>::min()));
  place(line_.length);
}

void Descent::go_on(Errors errors) {
  if (!line_.is_stuck()) {
    place(line_.length);
  } else if (is_newton_ && !is_stationary(&errors)) {
    give_up(kink);
  } else if (is_newton_ || is_falling_ || !aim_along_negative_curvature()) {
    probe(flat);
  }
}

// The gradient vanishes here, but nothing shows yet that the function is smooth and curved. So the
// search starts again from close by, once on each side.
void Descent::probe(Status suspicion) {
  suspicion_ = suspicion;
  if (++probes_ > 2) {
    give_up(suspicion);
    return;
  }
  const double least = accuracy_.epsilon > 1e-10 ? 1e-18 : 1e-150;
  for (std::size_t i = 0; i < step_.size(); ++i) {
    const double size = reach_[i] > 0 ? reach_[i] : 1;
    step_[i] = scattered(i) * (is_definite_ ? std::max(8 * rounding(i), least) : size / 1000);
  }
  is_probing_ = true;
  place(probes_ == 1 ? 1 : -1);
}

void Descent::place(double length) {
  for (std::size_t i = 0; i < step_.size(); ++i) {
    const double x = best.x[i] + length * step_[i];
    trial.x[i] = accuracy_.is_single ? static_cast<float>(x) : x;
  }
}

}  // namespace pullback::detail::descent
