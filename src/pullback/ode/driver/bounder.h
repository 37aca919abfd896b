// Bounds the steps of a program along a curve, by interval arithmetic.
//
// The curve is a polynomial in the Bernstein basis. It lies between its lowest and highest control
// points, and its slope between their differences. Slopes are per length of the stretch that is
// bounded, so they say how far a value can move over it.
#pragma once

#include <vector>

#include "pullback/ode/stepping/stepper.h"
#include "pullback/ode/switches/interval.h"
#include "pullback/ode/system/bounded_program.h"

namespace pullback::detail::integration {

class Bounder {
 public:
  Bounder(Group& group, const BoundedProgram& program, int degree);

  // Takes the dense output of each lane's step as its curve, and bounds the program's inputs on it.
  void follow_steps(Stepper& stepper, Mask lanes);
  // The same for a span of time, in a program that reads no state.
  void follow_span(int lane, double from, double to);
  // Bounds every step over a span of time in which the state stays at y.
  void enclose_at_rest(int lane, double from, double to, const double* y);
  // Bounds the inputs anew, between two fractions of the curve.
  void narrow_to(int lane, double from, double to);
  // Bounds the other steps, from the inputs.
  void enclose_steps(Mask lanes);
  // Both of those, with each value also held to what its slope can reach from its value at `to`.
  // This costs three times as much. Where terms cancel, as in 1 - 4 y (1 - y) near one half, the
  // excess then shrinks with the square of the stretch.
  void enclose_closely(int lane, double from, double to);

  template <class T>
  [[nodiscard]] Enclosures<T> at(int step, LanePack<T> pack) const {
    const double* row = bounds_.row(4 * Index{step});
    const Index width = group_.width;
    return {{pack.load(row), pack.load(row + width)},
            {pack.load(row + 2 * width), pack.load(row + 3 * width)}};
  }
  [[nodiscard]] Enclosure at(int step, int lane) const { return at(step, LanePack<double>{lane}); }

  template <class T>
  void set(int step, LanePack<T> pack, const Enclosures<T>& bounds) {
    double* row = bounds_.row(4 * Index{step});
    const Index width = group_.width;
    pack.store(row, bounds.value.low);
    pack.store(row + width, bounds.value.high);
    pack.store(row + 2 * width, bounds.slope.low);
    pack.store(row + 3 * width, bounds.slope.high);
  }

  // Whether the results read the step under the lane's modes. Other steps have no bounds.
  [[nodiscard]] bool is_live(int step, int lane) const { return has(live_[step], lane); }
  // By step, the lane if it is live there, and lies in no branch that the present bounds rule out.
  [[nodiscard]] std::vector<Mask> steps_in_use(int lane) const;

 private:
  // Evaluates the steady steps and finds the live ones, if the lane's modes have changed.
  void refresh(int lane);
  // Marks what the results read, if a `select` whose condition `is_decided` reads only its branch.
  template <class Test>
  void mark_read(std::vector<Mask>& read, int lane, const Test& is_decided) const;
  void enclose_alone(int step, int lane);
  void follow(Mask lanes, const PerLane& from, const PerLane& to);
  template <class T>
  void scale(int step, LanePack<T> pack, int operand, const T& factor);
  template <class T>
  void enclose_curved(LanePack<T> pack, Mask lanes);
  [[nodiscard]] double* points_of(int step) const {
    return points_.row(Index{program_.steps[step].curve} * (degree_ + 1));
  }

  Group& group_;
  const BoundedProgram& program_;
  const int degree_;
  Rows bounds_;
  Rows points_;  // The control points of each affine step.
  std::vector<StageSums::Curve> states_;
  std::vector<Mask> live_;
  Index versions_[max_width] = {};  // Of the modes, as of the last refresh.
};

}  // namespace pullback::detail::integration
