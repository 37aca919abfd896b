// What a chain learns before it draws: its first scales, its step size, and when to fit a metric.
#pragma once

#include <cstdint>
#include <vector>

#include "pullback/infer/sampling/nuts.h"

namespace pullback::infer::detail {

// For each coordinate, a length over which the log density curves by about 1, whatever its units.
// `scales` are guesses.
Vector probed_scales(const Density& density, const Point& start, Vector scales,
                     Generator& generator);

// From far below the bulk of a posterior, a trajectory gains so much speed that it is flung beyond
// it, or rounding hides its energy. So `point` first goes uphill, until the slope is moderate. It
// stops well short of a mode, which in a funnel is no place to be. `scales` follow it.
void climb(const Density& density, const Vector& sizes, Point& point, Vector& scales,
           Generator& generator);

// `start` moved by `sign` times a random offset of up to two scales, or by less if it must be.
Point scattered(const Density& density, const Point& start, const Vector& scales, double sign,
                Generator generator);

// The iterations after which a metric is fitted to the draws since the last, in rising order.
std::vector<std::int64_t> window_ends(std::int64_t tune);

// Nesterov's dual averaging of the log step size, as in Hoffman and Gelman (2014).
class StepSizeTuner {
 public:
  StepSizeTuner(double first, double target_accept);

  void learn(double acceptance);
  [[nodiscard]] double target() const { return target_; }
  [[nodiscard]] double current() const;
  // What it has settled on.
  [[nodiscard]] double average() const;

 private:
  double target_;
  double log_first_;
  double log_current_;
  double log_average_;
  double shortfall_ = 0;
  double count_ = 0;
};

}  // namespace pullback::infer::detail
