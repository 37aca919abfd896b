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
      frame_vectors_(frame_vectors),
      evaluations_(evaluations),
      error_(tableau.error),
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

PerLane Stepper::time_of(double c) const {
  if (c == 1) {
    return end_;
  }
  PerLane t;
  for (int lane = 0; lane < max_width; ++lane) {
    t.values[lane] = start_[lane] + c * step_[lane];
  }
  return t;
}

void Stepper::estimate_error(double* error) const {
  combine(error, nullptr, *scale_, error_, increments_, size_);
}

void Stepper::estimate_coarse_error(double* error) const {
  combine(error, nullptr, *scale_, coarse_error_, increments_, size_);
}

Combination Stepper::dense_weights(double fraction, bool slope) const {
  double values[max_stages] = {};
  double slopes[max_stages] = {};
  for (int row = static_cast<int>(tableau.dense.size()) - 1; row >= 0; --row) {
    const double factor = row % 2 == 0 ? fraction : 1 - fraction;
    const double* coefficients = tableau.dense[row].data();
    for (int j = 0; j < stages_; ++j) {
      const double inner = coefficients[j] + values[j];
      if (slope) {
        slopes[j] = (row % 2 == 0 ? inner : -inner) + factor * slopes[j];
      }
      values[j] = factor * inner;
    }
  }
  Combination weights;
  for (int j = 0; j < stages_; ++j) {
    weights.add(j, slope ? slopes[j] : values[j]);
  }
  return weights;
}

void Stepper::interpolate(double fraction, double* y) const {
  combine(y, state(), *scale_, dense_weights(fraction, false), increments_, size_);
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
  const Combination weights = dense_weights(fraction, false);
  for (int term = 0; term < weights.count; ++term) {
    add_scaled(dense_bar_.row(weights.vectors[term] * rows_),
               (*scale_)[lane] * weights.weights[term], y_bar, size_);
  }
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
