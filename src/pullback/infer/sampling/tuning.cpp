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

// The first windows are short, since each forgets the one before and the chain may be far away.
constexpr std::int64_t first_window = 10;
constexpr std::int64_t least_for_step_size = 10;

// The damping of the first iterations and the decay of the average are Hoffman and Gelman's. Their
// pull towards the first step size is 0.05, with which the step swings so widely that its average
// misses the target.
constexpr double pull = 0.15;
constexpr double damping = 10;
constexpr double decay = 0.75;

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

Point scattered(const Density& density, const Point& start, const Vector& scales, double sign,
                Generator generator) {
  std::uniform_real_distribution<double> uniform(-2, 2);
  Vector offset(scales.size());
  std::ranges::transform(scales, offset.begin(), [&](double x) { return x * uniform(generator); });
  // With right scales the log density falls by about 1 for each coordinate, beside its slope.
  const double most_fall = 100 * static_cast<double>(scales.size());
  Point point = start;
  for (int k = 0; k < most_halvings; ++k) {
    const double factor = std::ldexp(sign, -k);
    for (std::size_t i = 0; i < offset.size(); ++i) {
      point.x[i] = start.x[i] + factor * offset[i];
    }
    if (density.evaluate(point) &&
        point.log_density - start.log_density >
            std::min(factor * dot(offset, start.gradient), 0.0) - most_fall) {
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
