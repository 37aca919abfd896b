#include "pullback/ode/stepping/stepper.h"

namespace pullback::detail::integration {

Stepper::Stepper(Group& group, const Tableau& tableau, Index frame_vectors, int evaluations)
    : tableau(tableau),
      group_(group),
      sums_(sums_of(group.call.model.method)),
      rows_(group.system.rows),
      size_(rows_ * group.width),
      stages_(static_cast<int>(tableau.c.size())),
      frame_(new_stack(frame_vectors)),
      dense_bar_(new_reverse_stack(stages_ + 1)),
      is_autonomous_(group.system.problem.is_autonomous && group.modes.count() == 0),
      frame_vectors_(frame_vectors),
      evaluations_(evaluations) {}

void Stepper::set_state(int lane, const double* rows) {
  copy_strided(state() + lane, group_.width, rows + lane, group_.width, rows_);
  restart(lane);
}

const PerLane& Stepper::time_of(double c) {
  if (c == 1 || is_autonomous_) {
    return end_;
  }
#pragma omp simd
  for (int lane = 0; lane < max_width; ++lane) {
    stage_time_.values[lane] = start_[lane] + (lead_[lane] + c * step_[lane]);
  }
  return stage_time_;
}

void Stepper::estimate_error(double* error) const {
  combine(error, nullptr, *scale_, sums_.error, increments_, size_);
}

void Stepper::estimate_coarse_error(double* error) const {
  combine(error, nullptr, *scale_, sums_.coarse_error, increments_, size_);
}

void Stepper::interpolate(const PerLane& fractions, double* y, Index first_rows) {
  sums_.weigh(fractions, group_.width, dense_);
  combine(y, state(), *scale_, dense_, increments_, size_, first_rows * group_.width);
}

void Stepper::interpolate_slope(const PerLane& fractions, double* slope) {
  PerLane scale;
  for (int lane = 0; lane < max_width; ++lane) {
    scale.values[lane] = (*scale_)[lane] / step_[lane];
  }
  sums_.weigh_slope(fractions, group_.width, dense_);
  combine(slope, nullptr, scale, dense_, increments_, size_, size_);
}

void Stepper::find_residual(double fraction, double* residual, Mask lanes) {
  if (residual_stack_.count() == 0) {
    residual_stack_ = new_stack(2);
  }
  interpolate(PerLane::all(fraction), residual_stack_.data());
  group_.slope(time_of(fraction), residual_stack_.data(), residual_stack_.row(rows_), lanes);
  interpolate_slope(PerLane::all(fraction), residual);
  add_scaled(residual, -1, residual_stack_.row(rows_), size_);
}

void Stepper::estimate_defect(double fraction, double* error, Mask lanes) {
  find_residual(fraction, error, lanes);
  for (Index first = 0; first < size_; first += group_.size * group_.width) {
    respond(error + first);
  }
}

void Stepper::respond(double* change) const {
  for (Index at = 0; at < group_.size * group_.width; ++at) {
    change[at] *= step_[at % max_width];
  }
}

void Stepper::pull_interpolation(const PerLane& fractions, const double* y_bar, Mask lanes) {
  sums_.weigh(fractions, group_.width, dense_);
  distribute(dense_bar_.data(), *scale_, dense_, y_bar, size_);
  add_scaled(dense_bar_.row(stages_ * rows_), 1, y_bar, size_);
  pulled_ |= lanes;
}

void Stepper::finish_pull(double* y_bar) {
  if (pulled_ != 0) {
    add_scaled(y_bar, 1, dense_bar_.row(stages_ * rows_), size_);
    dense_bar_.clear();
    pulled_ = 0;
  }
}

std::unique_ptr<Stepper> make_stepper(Group& group) {
  const Tableau& tableau = tableau_of(group.call.model.method);
  return tableau.gamma == 0 ? make_runge_kutta(group, tableau) : make_rosenbrock(group, tableau);
}

}  // namespace pullback::detail::integration
