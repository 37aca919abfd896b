#include "pullback/ode/stepping/scheme.h"

#include <algorithm>

namespace pullback::detail::integration {

Scheme::Scheme(Step& step, ode::Method method)
    : tableau(tableau_of(method)),
      step_(step),
      group_(step.group),
      sums_(sums_of(method)),
      rows_(group_.system.rows),
      size_(rows_ * group_.width),
      stages_(static_cast<int>(tableau.c.size())),
      frame_(step.state()),
      dense_bar_(new_reverse_stack(stages_ + 1)) {}

void Scheme::clear_algebraic(double* vector) const {
  for (const Index state : group_.call.model.algebraic) {
    for (Index row = state; row < rows_; row += group_.size) {
      std::fill_n(vector + row * group_.width, group_.width, 0.0);
    }
  }
}

void Scheme::estimate_error(double* error) const {
  combine(error, nullptr, *scale_, sums_.error, increments_, size_);
}

void Scheme::estimate_coarse_error(double* error) const {
  combine(error, nullptr, *scale_, sums_.coarse_error, increments_, size_);
}

void Scheme::interpolate(const PerLane& fractions, double* y, Index first_rows) {
  sums_.weigh(fractions, group_.width, dense_);
  combine(y, state(), *scale_, dense_, increments_, size_, first_rows * group_.width);
}

void Scheme::interpolate_slope(const PerLane& fractions, double* slope) {
  PerLane scale;
  for (int lane = 0; lane < max_width; ++lane) {
    scale.values[lane] = (*scale_)[lane] / step_.steps()[lane];
  }
  sums_.weigh_slope(fractions, group_.width, dense_);
  combine(slope, nullptr, scale, dense_, increments_, size_, size_);
}

void Scheme::find_residual(double fraction, double* residual, Mask lanes) {
  if (residual_stack_.count() == 0) {
    residual_stack_ = new_stack(2);
  }
  interpolate(PerLane::all(fraction), residual_stack_.data());
  group_.slope(step_.time_of(fraction), residual_stack_.data(), residual_stack_.row(rows_), lanes);
  interpolate_slope(PerLane::all(fraction), residual);
  clear_algebraic(residual);
  add_scaled(residual, -1, residual_stack_.row(rows_), size_);
}

void Scheme::estimate_defect(double fraction, double* error, Mask lanes) {
  find_residual(fraction, error, lanes);
  for (Index first = 0; first < size_; first += group_.size * group_.width) {
    respond(error + first);
  }
}

void Scheme::respond(double* change) const {
  for (Index at = 0; at < group_.size * group_.width; ++at) {
    change[at] *= step_.steps()[at % max_width];
  }
}

void Scheme::meet_constraints(const double* f, double* move) const {
  const int width = group_.width;
  std::fill_n(move, group_.size * width, 0.0);
  for (const Index i : group_.call.model.algebraic) {
    std::copy_n(f + i * width, width, move + i * width);
  }
  respond(move);
}

void Scheme::pull_interpolation(const PerLane& fractions, const double* y_bar, Mask lanes) {
  sums_.weigh(fractions, group_.width, dense_);
  distribute(dense_bar_.data(), *scale_, dense_, y_bar, size_);
  add_scaled(dense_bar_.row(stages_ * rows_), 1, y_bar, size_);
  pulled_ |= lanes;
}

void Scheme::finish_pull(double* y_bar) {
  if (pulled_ != 0) {
    add_scaled(y_bar, 1, dense_bar_.row(stages_ * rows_), size_);
    dense_bar_.clear();
    pulled_ = 0;
  }
}

}  // namespace pullback::detail::integration
