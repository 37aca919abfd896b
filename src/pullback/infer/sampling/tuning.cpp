#include "pullback/infer/sampling/tuning.h"

#include <algorithm>
#include <cmath>

namespace pullback::infer::detail {
namespace {

// Scales change by at most `probe_factor` a round, so these reach 1e60 either way.
constexpr int most_probes = 100;
constexpr double probe_factor = 4;
constexpr int calm_probes = 3;
// Further than this, a logarithmic coordinate says nothing of where it is.
constexpr double widest_logarithm = 1;

constexpr int most_halvings = 30;

// A point is far below the bulk if the slope is over 30 for each scale, in the root mean square.
constexpr double steep_slope = 30;
constexpr int most_climbing_steps = 300;

constexpr int most_trials_of_a_step = 100;

// The first windows are short, since each forgets the one before and the chain may be far away.
constexpr std::int64_t first_window = 10;
constexpr std::int64_t least_for_step_size = 10;

// The damping of the first iterations and the decay of the average are Hoffman and Gelman's. Their
// pull towards the first step size is 0.05, with which the step swings so widely that its average
// misses the target.
constexpr double pull = 0.15;
constexpr double damping = 10;
constexpr double decay = 0.75;

// The best of Newton's step for the diagonal times the powers of two. False if none goes uphill.
// No coordinate moves by more than its size, since one term's great gain can hide any loss in the
// others.
bool step_uphill(const Density& density, Point& point, const Vector& scales, const Vector& sizes) {
  const Point from = point;
  Point trial = from;
  const auto improves = [&](int power) {
    for (std::int64_t i = 0; i < std::ssize(scales); ++i) {
      const double most =
          density.space().is_logarithmic(i) ? sizes[i] : std::max(sizes[i], std::abs(from.x[i]));
      const double step = std::clamp(from.gradient[i] * scales[i] * scales[i], -most, most);
      trial.x[i] = from.x[i] + std::clamp(std::ldexp(step, power), -most, most);
    }
    const bool is_better = density.evaluate(trial) && trial.log_density > point.log_density;
    if (is_better) {
      std::swap(point, trial);
    }
    return is_better;
  };
  const int direction = improves(0) ? 1 : -1;
  bool has_moved = direction > 0;
  for (int k = 1; k < most_trials_of_a_step; ++k) {
    if (improves(direction * k)) {
      has_moved = true;
    } else if (has_moved) {
      break;
    }
  }
  return has_moved;
}

}  // namespace

// All the coordinates are probed at once with random signs, as in a stochastic equilibration of the
// Hessian.
Vector probed_scales(const Density& density, const Point& start, Vector scales,
                     Generator& generator) {
  const Space& space = density.space();
  Point probe = start;
  for (int round = 0, calm = 0; round < most_probes && calm < calm_probes; ++round) {
    for (std::size_t i = 0; i < scales.size(); ++i) {
      probe.x[i] = start.x[i] + (generator() % 2 == 0 ? scales[i] : -scales[i]);
    }
    const bool is_finite = density.evaluate(probe);
    ++calm;
    for (std::int64_t i = 0; i < space.size(); ++i) {
      const double curvature = std::abs(probe.gradient[i] - start.gradient[i]) * scales[i];
      double factor = is_finite ? 1 / std::sqrt(curvature) : 0;
      factor = std::clamp(factor, 1 / probe_factor, probe_factor);
      if (space.is_logarithmic(i)) {
        factor = std::min(factor, widest_logarithm / scales[i]);
      }
      scales[i] *= factor;
      calm = factor == probe_factor || factor == 1 / probe_factor ? 0 : calm;
    }
  }
  return scales;
}

void climb(const Density& density, const Vector& sizes, Point& point, Vector& scales,
           Generator& generator) {
  Vector slopes(scales.size());
  const double most_squares = steep_slope * steep_slope * static_cast<double>(scales.size());
  for (int k = 0; k < most_climbing_steps; ++k) {
    std::ranges::transform(point.gradient, scales, slopes.begin(), std::multiplies());
    if (dot(slopes, slopes) <= most_squares || !step_uphill(density, point, scales, sizes)) {
      return;
    }
    scales = probed_scales(density, point, std::move(scales), generator);
  }
}

Point scattered(const Density& density, const Point& start, const Vector& scales, double sign,
                Generator generator) {
  std::uniform_real_distribution<double> uniform(-2, 2);
  Vector offset(scales.size());
  std::ranges::transform(scales, offset.begin(), [&](double x) { return x * uniform(generator); });
  // Near a mode, the log density falls by about 1 for each coordinate.
  const double most_fall = 100 * static_cast<double>(scales.size());
  Point point = start;
  for (int k = 0; k < most_halvings; ++k) {
    const double factor = std::ldexp(sign, -k);
    for (std::size_t i = 0; i < offset.size(); ++i) {
      point.x[i] = start.x[i] + factor * offset[i];
    }
    if (density.evaluate(point) && point.log_density > start.log_density - most_fall) {
      return point;
    }
  }
  return start;
}

// Each is half as long again as the one before, and the last takes what is left. The final eighth
// of the iterations tunes the step size alone.
std::vector<std::int64_t> window_ends(std::int64_t tune) {
  const std::int64_t last = tune - std::max(tune / 8, least_for_step_size);
  std::vector<std::int64_t> ends;
  for (std::int64_t end = 0, length = first_window; end + length <= last; length += length / 2) {
    end += length;
    ends.push_back(end + length + length / 2 <= last ? end : last);
  }
  return ends;
}

StepSizeTuner::StepSizeTuner(double first, double target_accept)
    : target_(target_accept),
      log_first_(std::log(first)),
      log_current_(log_first_),
      log_average_(log_first_) {}

void StepSizeTuner::learn(double acceptance) {
  ++count_;
  shortfall_ += (target_ - acceptance - shortfall_) / (count_ + damping);
  log_current_ = log_first_ - shortfall_ * std::sqrt(count_) / pull;
  log_average_ += (log_current_ - log_average_) * std::pow(count_, -decay);
}

double StepSizeTuner::current() const { return std::exp(log_current_); }
double StepSizeTuner::average() const { return std::exp(log_average_); }

}  // namespace pullback::infer::detail
