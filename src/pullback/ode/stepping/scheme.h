// One step of a method for every lane, its dense output, and the transposes of both.
#pragma once

#include <memory>
#include <span>

#include "pullback/ode/stepping/stage_sums.h"
#include "pullback/ode/stepping/step.h"

namespace pullback::detail::integration {

// Methods compute on all lanes, and answer for the `lanes` that they are given.
class Scheme {
 public:
  Scheme(const Scheme&) = delete;
  Scheme& operator=(const Scheme&) = delete;
  virtual ~Scheme() = default;

  [[nodiscard]] bool is_stiff() const { return tableau.gamma != 0; }

  // Computes the stages and `proposal`.
  virtual void attempt(Mask lanes) = 0;
  [[nodiscard]] virtual const double* proposal() const = 0;
  // Makes the proposal the state.
  virtual void advance(Mask lanes) = 0;

  virtual void estimate_error(double* error) const;
  void estimate_coarse_error(double* error) const;
  // For a method whose error estimate does not vouch for its dense output.
  [[nodiscard]] virtual bool doubts_dense_output() const { return false; }
  // What the step would err by, if f differed from the slope of dense output all along it as it
  // does at this fraction. For completed lanes.
  virtual void estimate_defect(double fraction, double* error, Mask lanes);
  // Turns a steady change in the slope of y into its effect over the last attempt, or transposed.
  virtual void respond(double* change) const;
  virtual void respond_transposed(double* change) const { respond(change); }
  // The move by which the attempt would undo the residuals of a DAE's constraints in one block of
  // f.
  void meet_constraints(const double* f, double* move) const;
  // Whether the last attempt is too long for a mode that grows, and a state has a part in that.
  [[nodiscard]] virtual bool hides_growth(Index /*state*/, int /*lane*/) const { return false; }
  // The part of a solution of the last attempt's linear systems that is rounding errors. `sizes`
  // has those of the states.
  virtual double lost_digits(int /*lane*/, FunctionRef<double(Index)> /*sizes*/) { return 0; }
  // The last attempt's length times the fastest rate of f. `sizes` has those of the rows.
  [[nodiscard]] virtual double stiffness(int lane, FunctionRef<double(Index)> sizes) const = 0;

  // Computes the stages that dense output alone needs, unless that is done.
  virtual void complete(Mask /*lanes*/) {}
  // Those of the completed `lanes` in which such a stage has a slope of y that is not finite.
  [[nodiscard]] virtual Mask lanes_without_dense_output(Mask /*lanes*/) const { return 0; }
  // The solution and its slope at a fraction of each step, in the completed lanes.
  void interpolate(const PerLane& fractions, double* y) { interpolate(fractions, y, rows_); }
  void interpolate(const PerLane& fractions, double* y, Index first_rows);
  void interpolate_slope(const PerLane& fractions, double* slope);
  // The slope of dense output, less f there. An algebraic state has the second term alone.
  void find_residual(double fraction, double* residual, Mask lanes);
  // Dense output is a polynomial of this degree. The second finds its control points, in the
  // Bernstein basis.
  [[nodiscard]] int degree() const { return static_cast<int>(tableau.dense.size()); }
  void find_control_points(std::span<const StageSums::Curve> curves, double* points) const {
    sums_.find_control_points({state(), proposal(), increments_, size_, *scale_}, curves,
                              group_.width, points);
  }

  // Whether it costs less to attempt a step again than to save and load its frame.
  [[nodiscard]] virtual bool repeats_cheaply() const { return false; }

  // Attempts the steps that are about to be pulled back.
  virtual void attempt_again(Mask lanes) { attempt(lanes); }

  // Takes the cotangent of `interpolate`. `y_bar` must be zero outside `lanes`.
  void pull_interpolation(const PerLane& fractions, const double* y_bar, Mask lanes);
  // Replaces the cotangent of the proposal, which must be zero outside `lanes`, by that of the
  // state. That includes what `pull_interpolation` has taken since the last call.
  //
  // The step of a `joined` lane began where the next to be pulled back ended, with the same f, so a
  // method may leave part of its cotangent for that call.
  virtual void pull_back(double* y_bar, Mask lanes, Mask joined) = 0;

  [[nodiscard]] int evaluations() const { return tableau.end; }

  const Tableau& tableau;

 protected:
  Scheme(Step& step, ode::Method method);

  [[nodiscard]] double* state() const { return frame_; }
  [[nodiscard]] Rows new_stack(Index vectors) const { return {vectors * rows_, group_.width}; }
  // Empty unless the system is run in reverse.
  [[nodiscard]] Rows new_reverse_stack(Index vectors) const {
    return group_.system.derivative.is_reverse() ? new_stack(vectors) : Rows();
  }
  // Sets the algebraic states of each block to zero.
  void clear_algebraic(double* vector) const;
  // Adds the cotangent of the state that dense output left, and forgets all that it left.
  void finish_pull(double* y_bar);

  Step& step_;
  Group& group_;
  const StageSums& sums_;
  const Index rows_;
  const Index size_;  // The numbers in a vector, all lanes counted.
  const int stages_;
  double* const frame_;
  double* increments_ = nullptr;  // The stack of k.

  const PerLane ones_ = PerLane::all(1);
  const PerLane* scale_ = &step_.steps();  // The H of `Tableau`.

  // The cotangents that dense output left: of each k, and then of the state.
  Rows dense_bar_;
  Mask pulled_ = 0;

 private:
  LaneCombination dense_;
  Rows residual_stack_;
};

std::unique_ptr<Scheme> make_runge_kutta(Step& step, ode::Method method);
std::unique_ptr<Scheme> make_rosenbrock(Step& step);

}  // namespace pullback::detail::integration
