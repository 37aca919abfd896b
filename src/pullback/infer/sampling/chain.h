// One Markov chain: its tuning, and then its draws.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pullback/infer/sampling/tuning.h"

namespace pullback::infer::detail {

// What all the chains have drawn. Each tensor has the axes (chain, draw) first, and only the part
// that a chain has reached is initialised.
struct Record {
  Record(std::int64_t chains, std::int64_t draws, std::int64_t size);

  Tensor positions;
  Tensor log_density;
  Tensor energy;
  Tensor acceptance;
  Tensor step_size;
  Tensor depth;
  Tensor steps;
  Tensor diverged;
};

// Its iterations depend on the seed and its number, and on nothing that another chain does.
class Chain {
 public:
  // A chain that `scatters` begins at a random place near `start`.
  Chain(const Density& density, const SampleOptions& options, std::int64_t number, Point start,
        bool scatters);
  Chain(const Chain&) = delete;  // Its parts refer to each other.
  Chain& operator=(const Chain&) = delete;
  ~Chain() = default;

  // Makes one iteration. After it has thrown, the chain may only be read.
  void advance(const Record& record);

  [[nodiscard]] std::int64_t iterations() const { return iterations_; }
  [[nodiscard]] std::int64_t draws() const {
    return std::max(iterations_ - options_.tune, std::int64_t{0});
  }
  [[nodiscard]] double target_accept() const { return tuner_->target(); }
  [[nodiscard]] const Point& point() const { return point_; }
  [[nodiscard]] const Vector& first_scales() const { return first_scales_; }
  [[nodiscard]] const Vector& scales() const { return metric_.scales(); }

  // Since tuning ended.
  struct Troubles {
    std::int64_t unturned = 0;  // Trajectories that reached the greatest depth.
    std::int64_t failures = 0;  // Divergences at which the density failed.
    std::string first_failure;
  };
  [[nodiscard]] const Troubles& troubles() const { return troubles_; }

 private:
  void begin();
  void restart_step_size(double guess, double target_accept);
  void tune(const Transition& transition);
  void fit_metric();
  // Raises if the scale that has grown most since `before` is that of an endless tail.
  void follow_widest_tail(const Vector& before) const;
  void keep(Transition transition, const Record& record);

  const Density& density_;
  const SampleOptions& options_;
  std::int64_t number_;
  bool scatters_;
  Generator generator_;
  Point point_;
  Vector first_scales_;
  Metric metric_{{}};
  Nuts nuts_{density_, metric_, generator_};
  double step_size_ = 1;
  std::int64_t iterations_ = 0;
  Troubles troubles_;

  std::optional<StepSizeTuner> tuner_;
  std::vector<std::int64_t> window_ends_;  // Those that are to come.
  std::int64_t window_start_ = 0;
  std::vector<Point> window_;
  bool is_strained_ = false;  // Whether a step was unstable in this window.
};

}  // namespace pullback::infer::detail
