// One step of a method for every lane, its dense output, and the transposes of both.
#pragma once

#include <memory>
#include <span>

#include "pullback/ode/stepping/group.h"
#include "pullback/ode/stepping/stage_sums.h"

namespace pullback::detail::integration {

// Methods compute on all lanes, and answer for the `lanes` that they are given.
class Stepper {
 public:
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;
  virtual ~Stepper() = default;

  // The state at the start of the step.
  [[nodiscard]] double* state() const { return frame_.data(); }
  void set_state(int lane, const double* rows);
  // To be called when a lane's state, time or modes change other than by `advance`.
  void restart(int lane) { continuing_ &= ~only(lane); }
  // The times are rounded, and the length is not. The step begins `lead` after its rounded start,
  // which matters only if it spans few doubles.
  void set_step(int lane, double start, double lead, double end, double length) {
    if (lead != 0 || leading_ != 0) [[unlikely]] {
      const bool leads = std::abs(lead) > 1e-6 * std::abs(length);
      leading_ = (leading_ & ~only(lane)) | only_if(leads, lane);
      lead_.values[lane] = leads ? lead : 0;
    }
    start_.values[lane] = start;
    end_.values[lane] = end;
    step_.set(lane, group_.width, length);
  }
  [[nodiscard]] const PerLane& starts() const { return start_; }
  [[nodiscard]] const PerLane& ends() const { return end_; }
  [[nodiscard]] const PerLane& steps() const { return step_; }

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
  // The lanes in which the last attempt is too long for a mode that grows, and whether a state has
  // a part in that.
  [[nodiscard]] virtual Mask lanes_that_hide_growth() const { return 0; }
  [[nodiscard]] virtual bool hides_growth(Index /*state*/, int /*lane*/) const { return false; }
  // The part of a solution of the last attempt's linear systems that is rounding errors. `sizes`
  // has those of the states.
  virtual double lost_digits(int /*lane*/, FunctionRef<double(Index)> /*sizes*/) { return 0; }
  // Whether stability, and not accuracy, seems to have limited the step.
  [[nodiscard]] virtual bool seems_stiff(int /*lane*/) const { return false; }

  // Computes the stages that dense output alone needs, unless that is done.
  virtual void complete(Mask /*lanes*/) {}
  // Those of the completed `lanes` in which such a stage has a slope of y that is not finite.
  [[nodiscard]] virtual Mask lanes_without_dense_output(Mask /*lanes*/) const { return 0; }
  // The solution and its slope at a fraction of each step, in the completed lanes.
  void interpolate(const PerLane& fractions, double* y) { interpolate(fractions, y, rows_); }
  void interpolate(const PerLane& fractions, double* y, Index first_rows);
  void interpolate_slope(const PerLane& fractions, double* slope);
  // The slope of dense output, less f there.
  void find_residual(double fraction, double* residual, Mask lanes);
  // Dense output is a polynomial of this degree. The second finds its control points, in the
  // Bernstein basis.
  [[nodiscard]] int degree() const { return static_cast<int>(tableau.dense.size()); }
  void find_control_points(std::span<const StageSums::Curve> curves, double* points) const {
    sums_.find_control_points({state(), proposal(), increments_, size_, *scale_}, curves,
                              group_.width, points);
  }

  // A frame is what the transpose needs of a step: some vectors, of which the state is the first.
  [[nodiscard]] Index frame_vectors() const { return frame_vectors_; }
  // Keeps the first `rows` rows of the first `vectors`.
  void save(int lane, Index rows, Index vectors, double* frame) const {
    const Index width = group_.width;
    if (width == 1 && rows > 16) {
      for (Index vector = 0; vector < vectors; ++vector) {
        frame_.read(lane, vector * rows_, frame + vector * rows, rows);
      }
      return;
    }
    for (const double* from = state() + lane; vectors > 0; --vectors, from += size_) {
      for (Index i = 0; i < rows; ++i) {
        *frame++ = from[i * width];
      }
    }
  }
  void load(int lane, const double* frame, Index count) {
    frame_.write(lane, 0, frame, count);
    restart(lane);
  }
  // Whether it costs less to attempt a step again than to save and load its frame.
  [[nodiscard]] virtual bool repeats_cheaply() const { return false; }

  // Takes the cotangent of `interpolate`. `y_bar` must be zero outside `lanes`.
  void pull_interpolation(const PerLane& fractions, const double* y_bar, Mask lanes);
  // Replaces the cotangent of the proposal, which must be zero outside `lanes`, by that of the
  // state. That includes what `pull_interpolation` has taken since the last call.
  //
  // The step of a `joined` lane began where the next to be pulled back ended, with the same f, so a
  // method may leave part of its cotangent for that call.
  virtual void pull_back(double* y_bar, Mask lanes, Mask joined) = 0;

  [[nodiscard]] int evaluations() const { return evaluations_; }

  const Tableau& tableau;

 protected:
  Stepper(Group& group, const Tableau& tableau, Index frame_vectors, int evaluations);

  [[nodiscard]] Rows new_stack(Index vectors) const { return {vectors * rows_, group_.width}; }
  // Empty unless the system is run in reverse.
  [[nodiscard]] Rows new_reverse_stack(Index vectors) const {
    return group_.system.derivative.is_reverse() ? new_stack(vectors) : Rows();
  }
  // At c = 1 it is the step's own end, which may be the last instant before a switch.
  const PerLane& time_of(double c);
  // Adds the cotangent of the state that dense output left, and forgets all that it left.
  void finish_pull(double* y_bar);

  Group& group_;
  const StageSums& sums_;
  const Index rows_;
  const Index size_;  // The numbers in a vector, all lanes counted.
  const int stages_;
  Rows frame_;
  double* increments_ = nullptr;  // The stack of k.

  PerLane start_;
  PerLane lead_;
  Mask leading_ = 0;
  PerLane end_;
  PerLane step_ = PerLane::all(1);
  const PerLane ones_ = PerLane::all(1);
  const PerLane* scale_ = &step_;  // The H of `Tableau`.
  // The lanes whose step begins where their last attempt began, or was advanced to.
  Mask continuing_ = 0;

  // The cotangents that dense output left: of each k, and then of the state.
  Rows dense_bar_;
  Mask pulled_ = 0;

 private:
  PerLane stage_time_;
  bool is_autonomous_;
  Index frame_vectors_;
  int evaluations_;
  LaneCombination dense_;
  Rows residual_stack_;
};

std::unique_ptr<Stepper> make_runge_kutta(Group& group, const Tableau& tableau);
std::unique_ptr<Stepper> make_rosenbrock(Group& group, const Tableau& tableau);
std::unique_ptr<Stepper> make_stepper(Group& group);

}  // namespace pullback::detail::integration
