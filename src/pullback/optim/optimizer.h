// What the first-order optimisers share: parameters, moments, a step count and checkpoints.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <unordered_map>
#include <vector>

#include "pullback/graph/array.h"

namespace pullback::detail {
struct UpdateRule;
}

namespace pullback::optim {

// A number, or a function of the step, counted from 0.
class LearningRate {
 public:
  LearningRate(double rate) : schedule_([rate](std::int64_t) { return rate; }) {}

  template <class Schedule>
    requires std::is_invocable_r_v<double, Schedule, std::int64_t>
  LearningRate(Schedule schedule) : schedule_(std::move(schedule)) {}

  [[nodiscard]] double at(std::int64_t step) const { return schedule_(step); }

 private:
  std::function<double(std::int64_t)> schedule_;
};

// What errors and state dicts write after "params" or "grads" to name each array. The default is
// "[0]", "[1]" and so on.
using Labels = std::vector<std::string>;

using StateDict = std::unordered_map<std::string, Array>;

// Several threads may share one. A call that raises changes nothing.
class Optimizer {
 public:
  Optimizer(const Arrays& params, detail::UpdateRule rule, Labels labels);
  Optimizer(Optimizer&&) noexcept;
  Optimizer& operator=(Optimizer&&) noexcept;
  ~Optimizer();

  // These arrays never change. A step works in place unless one of them is still held.
  [[nodiscard]] Arrays params() const;
  // How many steps have been taken.
  [[nodiscard]] std::int64_t steps() const;

  // Takes a finite gradient of each parameter's shape, dense or as slices.
  void step(const Arrays& grads);
  // The same, at a rate that overrides the optimiser's own.
  void step(const Arrays& grads, double lr);

  // The parameters, the moments and the step count, but not the options.
  [[nodiscard]] StateDict state_dict() const;
  void load_state_dict(const StateDict& saved);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace pullback::optim
