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
  LearningRate(double rate)
      : schedule_([rate](std::int64_t) { return rate; }),
        traced_([rate](const Array&) { return Array(rate); }) {}

  template <class Schedule>
    requires std::is_invocable_r_v<double, Schedule, std::int64_t>
  LearningRate(Schedule schedule) : schedule_(std::move(schedule)) {}

  // With the same function on int64 scalars, for `Optimizer::updated` in a traced loop.
  LearningRate(std::function<double(std::int64_t)> schedule,
               std::function<Array(const Array&)> traced)
      : schedule_(std::move(schedule)), traced_(std::move(traced)) {}

  [[nodiscard]] double at(std::int64_t step) const { return schedule_(step); }
  // At a step that may be traced.
  [[nodiscard]] Array rate(const Array& step) const;

 private:
  std::function<double(std::int64_t)> schedule_;
  std::function<Array(const Array&)> traced_;
};

// What errors and state dicts write after "params" or "grads" to name each array. The default is
// "[0]", "[1]" and so on.
using Labels = std::vector<std::string>;

using StateDict = std::unordered_map<std::string, Array>;

// Several threads may share one. A call that raises changes nothing. The parts of a complex
// parameter are stepped as two real ones.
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

  // The step as a pure function, which may be traced and differentiated. It refuses what `step`
  // does.
  [[nodiscard]] Optimizer updated(const Arrays& grads) const;
  [[nodiscard]] Optimizer updated(const Arrays& grads, const Array& lr) const;

  // What a loop carries: the parameters, each moment of all of them in turn, and the step count.
  [[nodiscard]] Arrays state() const;
  // An optimiser with these options and that state, whose numbers are checked at its next step.
  [[nodiscard]] Optimizer with_state(Arrays state) const;

  // The parameters, the moments and the step count, but not the options.
  [[nodiscard]] StateDict state_dict() const;
  void load_state_dict(const StateDict& saved);

 private:
  struct State;

  explicit Optimizer(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace pullback::optim
