#include "pullback/ode/stepping/stepper.h"

#include <algorithm>

namespace pullback::detail::integration {

Stepper::Stepper(Group& group, const Tableau& tableau, Index frame_vectors, int evaluations)
    : tableau(tableau),
      group_(group),
      rows_(group.system.rows),
      size_(rows_ * group.width),
      stages_(static_cast<int>(tableau.c.size())),
      frame_(new_stack(frame_vectors)),
      stage_inputs_(tableau.a.begin(), tableau.a.end()),
      is_autonomous_(group.system.problem.is_autonomous && group.modes.count() == 0),
      frame_vectors_(frame_vectors),
      evaluations_(evaluations),
      error_(tableau.error),
      middle_(dense_weights(0.5, false)),
      coarse_error_(tableau.coarse_error) {
  if (group.system.derivative.is_reverse()) {
    dense_bar_ = new_stack(stages_ + 1);
  }
}

void Stepper::set_state(int lane, const double* rows) {
  copy_strided(state() + lane, group_.width, rows + lane, group_.width, rows_);
  restart(lane);
}

void Stepper::set_step(int lane, double start, double end) {
  start_.values[lane] = start;
  end_.values[lane] = end;
  step_.set(lane, group_.width, end - start);
}

const PerLane& Stepper::time_of(double c) {
  if (c == 1 || is_autonomous_) {
    return end_;
  }
#pragma omp simd
  for (int lane = 0; lane < max_width; ++lane) {
    stage_time_.values[lane] = start_[lane] + c * step_[lane];
  }
  return stage_time_;
}

void Stepper::estimate_error(double* error) const {
  combine(error, nullptr, *scale_, error_, increments_, size_);
}

void Stepper::estimate_coarse_error(double* error) const {
  combine(error, nullptr, *scale_, coarse_error_, increments_, size_);
}

Combination Stepper::dense_weights(double fraction, bool slope) const {
  const auto rows = static_cast<int>(tableau.dense.size());
  double basis[max_stages];
  double value = 1;
  double rate = 0;
  for (int row = 0; row < rows; ++row) {
    const double factor = row % 2 == 0 ? fraction : 1 - fraction;
    rate = factor * rate + (row % 2 == 0 ? value : -value);
    value *= factor;
    basis[row] = slope ? rate : value;
  }
  Combination weights;
  for (int j = 0; j < stages_; ++j) {
    double weight = 0;
    for (int row = 0; row < rows; ++row) {
      weight += basis[row] * tableau.dense[row][j];
    }
    weights.add(j, weight);
  }
  return weights;
}

void Stepper::interpolate(double fraction, double* y) const {
  if (fraction == 0.5) {
    combine(y, state(), *scale_, middle_, increments_, size_);
  } else {
    combine(y, state(), *scale_, dense_weights(fraction, false), increments_, size_);
  }
}

void Stepper::interpolate_slope(double fraction, double* slope) const {
  PerLane scale;
  for (int lane = 0; lane < max_width; ++lane) {
    scale.values[lane] = (*scale_)[lane] / step_[lane];
  }
  combine(slope, nullptr, scale, dense_weights(fraction, true), increments_, size_);
}

void Stepper::save(int lane, Index rows, double* frame) const {
  if (rows == rows_) {
    frame_.read(lane, 0, frame, frame_.count());
    return;
  }
  for (Index vector = 0; vector < frame_vectors_; ++vector) {
    frame_.read(lane, vector * rows_, frame + vector * rows, rows);
  }
}

void Stepper::load(int lane, const double* frame) {
  frame_.write(lane, 0, frame, frame_.count());
  restart(lane);
}

void Stepper::load_state(int lane, const double* state) {
  frame_.write(lane, 0, state, rows_);
  restart(lane);
}

void Stepper::pull_interpolation(int lane, double fraction, const double* y_bar) {
  Combination weights = dense_weights(fraction, false);
  for (int term = 0; term < weights.count; ++term) {
    weights.weights[term] *= (*scale_)[lane];
  }
  distribute(dense_bar_.data(), weights, y_bar, size_);
  add_scaled(dense_bar_.row(stages_ * rows_), 1, y_bar, size_);
  pulled_ |= only(lane);
}

void Stepper::finish_pull(double* y_bar) {
  if (pulled_ != 0) {
    add_scaled(y_bar, 1, dense_bar_.row(stages_ * rows_), size_);
    dense_bar_.clear();
    pulled_ = 0;
  }
}

Combination Stepper::readers(const std::vector<Coefficients>& matrix, int j, int end) {
  Combination sum;
  for (int row = j + 1; row < end; ++row) {
    sum.add(row, matrix[row][j]);
  }
  return sum;
}

std::unique_ptr<Stepper> make_stepper(Group& group) {
  const Tableau& tableau = tableau_of(group.call.model.method);
  return tableau.gamma == 0 ? make_runge_kutta(group, tableau) : make_rosenbrock(group, tableau);
}

}  // namespace pullback::detail::integration
