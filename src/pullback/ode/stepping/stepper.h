// One step of a method for every lane, its dense output, and the transposes of both.
#pragma once

#include <memory>

#include "pullback/ode/problem/vector_math.h"
#include "pullback/ode/stepping/group.h"
#include "pullback/ode/stepping/tableau.h"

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
  void set_step(int lane, double start, double end);

  // Computes the stages and `proposal`.
  virtual void attempt(Mask lanes) = 0;
  [[nodiscard]] virtual const double* proposal() const = 0;
  // Makes the proposal the state.
  virtual void advance(Mask lanes) = 0;

  void estimate_error(double* error) const;
  void estimate_coarse_error(double* error) const;
  // For a method whose error estimate does not vouch for its dense output.
  [[nodiscard]] virtual bool doubts_dense_output() const { return false; }
  virtual void estimate_dense_error(double* /*error*/, Mask /*lanes*/) {}
  // Whether stability, and not accuracy, seems to have limited the step.
  [[nodiscard]] virtual bool seems_stiff(int /*lane*/) const { return false; }

  // Computes the stages that dense output alone needs, unless that is done.
  virtual void complete(Mask /*lanes*/) {}
  // The solution and its slope at a fraction of the step, in a completed lane.
  void interpolate(double fraction, double* y) const;
  void interpolate_slope(double fraction, double* slope) const;

  // A frame is what the transpose needs of a step: some vectors, of which the state is the first.
  [[nodiscard]] Index frame_vectors() const { return frame_vectors_; }
  // Keeps the first `rows` rows of each vector.
  void save(int lane, Index rows, double* frame) const;
  void load(int lane, const double* frame);
  void save_state(int lane, Index rows, double* state) const { frame_.read(lane, 0, state, rows); }
  void load_state(int lane, const double* state);

  // Takes the cotangent of `interpolate` for one lane. `y_bar` must be zero in the others.
  void pull_interpolation(int lane, double fraction, const double* y_bar);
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
  // At c = 1 it is the step's own end, which may be the last instant before a switch.
  const PerLane& time_of(double c);
  // For the transpose of stage j: the later rows of `matrix`, up to `end`, that read it.
  static Combination readers(const std::vector<Coefficients>& matrix, int j, int end);
  // Adds the cotangent of the state that dense output left, and forgets all that it left.
  void finish_pull(double* y_bar);

  Group& group_;
  const Index rows_;
  const Index size_;  // The numbers in a vector, all lanes counted.
  const int stages_;
  Rows frame_;
  double* increments_ = nullptr;  // The stack of k.
  std::vector<Combination> stage_inputs_;

  PerLane start_;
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
  [[nodiscard]] Combination dense_weights(double fraction, bool slope) const;

  PerLane stage_time_;
  bool is_autonomous_;
  Index frame_vectors_;
  int evaluations_;
  Combination error_;
  Combination middle_;
  Combination coarse_error_;
};

std::unique_ptr<Stepper> make_runge_kutta(Group& group, const Tableau& tableau);
std::unique_ptr<Stepper> make_rosenbrock(Group& group, const Tableau& tableau);
std::unique_ptr<Stepper> make_stepper(Group& group);

}  // namespace pullback::detail::integration
