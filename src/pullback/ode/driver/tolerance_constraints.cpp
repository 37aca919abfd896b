// The tolerances of a DAE. Most need no floors at the noise of their constraints, so a member pays
// for those only once that noise has held it back.
#include <algorithm>
#include <cmath>

#include "pullback/ode/driver/constraint_noise.h"
#include "pullback/ode/driver/tolerance.h"

namespace pullback::detail::integration {

void Tolerance::look_for_constraint_noise(int lane, bool is_stuck) {
  if (constraint_noise_ == nullptr || has(lessons_.noisy, lane)) {
    return;
  }
  constraint_noise_->estimate(only(lane), largest_);
  for (Index row = 0; row < errors.count(); ++row) {
    const double size = std::abs(stepper_.state()[row * group_.width + lane]);
    const double allowed = floors_.at(row, lane) + relatives_.at(row, lane) * size;
    if (is_stuck || constraint_noise_->floors.at(row, lane) > allowed) {
      lessons_.noisy |= only(lane);
      return;
    }
  }
  constraint_noise_->floors.fill(lane, 0);
}

double Tolerance::constraint_floor(Index row, int lane) const {
  return has(lessons_.noisy, lane) ? constraint_noise_->floors.at(row, lane) : 0;
}

// After a jump, step control takes an error that does not fall with the step for a rough f.
void Tolerance::subtract_constraint_noise(const Rows& errors, const Rows& result) const {
  for (Index row = 0; row < errors.count(); ++row) {
    for (int lane = 0; lane < group_.width; ++lane) {
      const double error = errors.at(row, lane);
      const double floor = constraint_floor(row, lane);
      result.at(row, lane) = error - std::clamp(error, -floor, floor);
    }
  }
}

void Tolerance::settle_trial(int lane, double t, const Rows& slope) {
  constexpr int rounds = 3;
  const Rows move(size_, group_.width);
  for (int round = 0; round < rounds; ++round) {
    stepper_.scheme().meet_constraints(slope.data(), move.data());
    for (const Index i : group_.call.model.algebraic) {
      trial_.at(i, lane) += move.at(i, lane);
    }
    group_.slope(PerLane::all(t), trial_.data(), slope.data(), only(lane));
  }
}

void Tolerance::note_dae_step(Mask lanes) {
  for (const int lane : lanes_of(lanes)) {
    for (const Index i : group_.call.model.algebraic) {
      const Index at = i * group_.width + lane;
      last_sizes_.at(i, lane) =
          std::max(std::abs(stepper_.state()[at]), std::abs(stepper_.scheme().proposal()[at]));
    }
  }
  for (const int lane : lanes_of(lanes & lessons_.noisy)) {
    constraint_noise_->accept(lane);
    // No other floor is to blame for these.
    for (Index row = 0; row < errors.count(); ++row) {
      double& error = errors.at(row, lane);
      error = std::abs(error) <= constraint_noise_->most_error(row, lane) ? 0 : error;
    }
  }
}

double Tolerance::of_last_step(Index i, int lane) const {
  if (last_sizes_.at(i, lane) == 0) {  // There has been no step, or the state has rested at zero.
    return constraint_floor(i, lane);
  }
  return rtols_[lane] * std::max(last_sizes_.at(i, lane), least_size(i, lane));
}

}  // namespace pullback::detail::integration
