// Linearly implicit steps, for stiff systems. The frame holds the state and then every increment.
#include <cmath>
#include <limits>
#include <utility>

#include "pullback/ode/stepping/iteration_matrix.h"
#include "pullback/ode/stepping/scheme.h"

namespace pullback::detail::integration {
namespace {

// Of h f. The coefficients run to a hundred.
constexpr double roundings = 30 * std::numeric_limits<double>::epsilon();

class Rosenbrock final : public Scheme {
 public:
  explicit Rosenbrock(Step& step)
      : Scheme(step, ode::Method::rodas5p),
        matrix_(group_, step.starts(), state()),
        input_(new_stack(1)),
        scratch_(new_stack(1)),
        time_slope_(new_stack(1)),
        first_slope_(new_stack(1)),
        proposal_(new_stack(1)),
        inputs_bar_(new_reverse_stack(stages_ + 1)),
        sides_bar_(new_reverse_stack(stages_)) {
    increments_ = frame_ + size_;
    scale_ = &ones_;
  }

  void attempt(Mask lanes) override {
    factor(lanes);
    const bool timed = !group_.system.problem.is_autonomous;
    if (timed) {
      find_time_slope(lanes);
    }
    for (int stage = 0; stage < stages_; ++stage) {
      double* k = increment(stage);
      group_.slope(step_.time_of(tableau.c[stage]), input(stage), k, lanes);
      if (stage == 0) {
        first_slope_.copy_from(k);
        clear_algebraic(first_slope_.data());
      }
      add_couplings(k, sums_.couplings[stage], increments_);
      if (timed && tableau.time_weights[stage] != 0) {
        Combination weight;
        weight.add(0, tableau.time_weights[stage]);
        combine(k, k, step_.steps(), weight, time_slope_.data(), size_);
      }
      matrix_.solve(k, lanes);
    }
    combine(proposal_.data(), state(), ones_, sums_.inputs[stages_], increments_, size_);
  }

  void attempt_again(Mask lanes) override {
    attempt(lanes);
    is_factored_ = true;
  }

  const double* proposal() const override { return proposal_.data(); }

  void advance(Mask lanes) override {
    copy_lanes(state(), proposal_.data(), rows_, group_.width, lanes);
  }

  // One long step can take a whole transient, as the difference of terms of the size of h f. Their
  // rounding errors stay in the slow modes, and the method's own estimate shares them.
  void estimate_error(double* error) const override {
    Scheme::estimate_error(error);
    const double* slope = first_slope_.data();
#pragma omp simd
    for (Index at = 0; at < size_; ++at) {
      error[at] += std::copysign(roundings * step_.steps()[at % max_width] * slope[at], error[at]);
    }
  }

  // A stiff system pulls the end of a step onto its slow solution however long the step is, and
  // does no such thing for the middle. W^-1 turns the residual there into an error of the state.
  bool doubts_dense_output() const override { return true; }

  void estimate_defect(double fraction, double* error, Mask lanes) override {
    find_residual(fraction, error, lanes);
    matrix_.solve(error, lanes);
  }

  void respond(double* change) const override { matrix_.factors().solve(change); }
  void respond_transposed(double* change) const override {
    matrix_.factors().solve(change, /*transposed=*/true);
  }

  bool hides_growth(Index state, int lane) const override {
    return matrix_.shows_growth(state, lane);
  }
  double stiffness(int lane, FunctionRef<double(Index)> /*sizes*/) const override {
    return std::abs(step_.steps()[lane]) * matrix_.fastest_rate(lane);
  }
  double lost_digits(int lane, FunctionRef<double(Index)> sizes) override {
    return matrix_.lost_digits(lane, sizes);
  }

  // Stage s solves W k = r, so r_bar = W^-T k_bar. That goes back through f at the stage, and
  // through J k + time_weights[s] h f_t at the start of the step, with k held.
  void pull_back(double* y_bar, Mask lanes, Mask /*joined*/) override {
    if (!std::exchange(is_factored_, false)) {
      factor(lanes);
    }
    copy_numbers(inputs_bar_.row(stages_ * rows_), y_bar, size_);
    for (int stage = stages_ - 1; stage >= 0; --stage) {
      double* side_bar = sides_bar_.row(stage * rows_);
      double* input_bar = inputs_bar_.row(stage * rows_);
      const double* from_dense = pulled_ != 0 ? dense_bar_.row(stage * rows_) : nullptr;
      combine(side_bar, from_dense, ones_, sums_.input_readers[stage], inputs_bar_.data(), size_);
      add_couplings(side_bar, sums_.coupling_readers[stage], sides_bar_.data());
      matrix_.solve_transposed(side_bar, lanes);
      clear_idle(side_bar, lanes);
      group_.pull_slope(step_.time_of(tableau.c[stage]), input(stage), side_bar, input_bar, lanes);
      add_scaled(y_bar, 1, input_bar, size_);

      // The cotangent of the side is needed again, by the stages before this one.
      const double* linear_bar = side_bar;
      if ((group_.without_jacobian & lanes) != 0) {
        first_slope_.copy_from(side_bar);
        clear_idle(first_slope_.data(), lanes & ~group_.without_jacobian);
        linear_bar = first_slope_.data();
      }
      PerLane duration;
      for (int lane = 0; lane < group_.width; ++lane) {
        duration.values[lane] = tableau.time_weights[stage] * step_.steps()[lane];
      }
      group_.run(FormKind::linear,
                 {step_.starts().values, group_.modes.data(), duration.values, state(),
                  increment(stage), linear_bar, scratch_.data(), input_.data()},
                 lanes & ~group_.without_jacobian, Sweep::reverse);
      add_scaled(y_bar, 1, scratch_.data(), size_);
    }
    finish_pull(y_bar);
  }

 private:
  [[nodiscard]] double* increment(int stage) const { return increments_ + stage * size_; }

  const double* input(int stage) {
    combine(input_.data(), state(), ones_, sums_.inputs[stage], increments_, size_);
    return input_.data();
  }

  // Adds M / h times the sum.
  void add_couplings(double* side, const Combination& sum, const double* stack) const {
    if (!group_.call.model.has_constraints()) {
      combine(side, side, inverse_step_, sum, stack, size_);
      return;
    }
    combine(scratch_.data(), nullptr, inverse_step_, sum, stack, size_);
    clear_algebraic(scratch_.data());
    add_scaled(side, 1, scratch_.data(), size_);
  }

  void factor(Mask lanes) {
    PerLane diagonal;
    for (int lane = 0; lane < max_width; ++lane) {
      inverse_step_.values[lane] = 1 / step_.steps()[lane];
      diagonal.values[lane] = inverse_step_[lane] * (1 / tableau.gamma);
    }
    matrix_.factor(diagonal, lanes);
  }

  // An infinite slope, as of sqrt(t) at 0, is left out. Step control then sees to that term.
  void find_time_slope(Mask lanes) {
    scratch_.clear();
    double* slope = time_slope_.data();
    group_.run(
        FormKind::linear,
        {step_.starts().values, group_.modes.data(), ones_.values, state(), scratch_.data(), slope},
        lanes);
    for (Index i = 0; i < group_.size * group_.width; ++i) {
      slope[i] = std::isfinite(slope[i]) ? slope[i] : 0;
    }
    clear_idle(slope, lanes & ~group_.without_jacobian);
  }

  // The matrix of an idle lane is arbitrary, and may have turned its zeros into NaN.
  void clear_idle(double* vector, Mask lanes) const {
    const double zero = 0;
    for (const int lane : lanes_of((only(group_.width) - 1) & ~lanes)) {
      copy_strided(vector + lane, group_.width, &zero, 0, rows_);
    }
  }

  IterationMatrix matrix_;
  bool is_factored_ = false;  // For the next `pull_back`.
  PerLane inverse_step_;
  Rows input_;
  Rows scratch_;
  Rows time_slope_;
  Rows first_slope_;
  Rows proposal_;

  // The cotangents of each stage's input and of the proposal, and those of the right-hand sides.
  Rows inputs_bar_;
  Rows sides_bar_;
};

}  // namespace

std::unique_ptr<Scheme> make_rosenbrock(Step& step) { return std::make_unique<Rosenbrock>(step); }

}  // namespace pullback::detail::integration
