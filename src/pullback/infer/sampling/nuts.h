// One transition of the no-U-turn sampler (Hoffman and Gelman, 2014), in the multinomial form of
// Betancourt, "A conceptual introduction to Hamiltonian Monte Carlo" (2017).
#pragma once

#include <random>
#include <string>
#include <vector>

#include "pullback/infer/sampling/metric.h"

namespace pullback::infer::detail {

using Generator = std::mt19937_64;

struct Transition {
  double energy = 0;
  double acceptance = 0;    // The mean of its probability over the trajectory.
  double energy_error = 0;  // The most by which it rose.
  std::int64_t depth = 0;
  std::int64_t steps = 0;
  bool diverged = false;
  bool turned = false;  // Otherwise it diverged, or reached the greatest depth.
  std::string failure;  // If it diverged where the density failed, how.
};

// It keeps its memory from one transition to the next.
class Nuts {
 public:
  Nuts(const Density& density, const Metric& metric, Generator& generator)
      : density_(density), metric_(metric), generator_(generator) {}

  // Moves `point`, unless it throws.
  Transition move(Point& point, double step_size, std::int64_t max_depth);
  // A step size within a factor of two of that at which one step from `point` is accepted with a
  // probability of 0.8.
  double rough_step_size(const Point& point, double guess);

 private:
  struct State {
    Point point;
    Vector momentum;
    Vector force;
  };

  // Consecutive states, in the order in which they were made, and one drawn from them by weight.
  struct Tree {
    Vector first;  // Momenta.
    Vector last;
    Vector total;
    Point draw;
    double energy = 0;      // Of the draw.
    double log_weight = 0;  // Of them all, where the start's is 0.
  };

  // Draws a momentum for `state`.
  void launch(State& state, const Point& point);
  // Returns the log weight of the new state, which is -inf or NaN if there is none.
  double leap(State& state, double time);
  void plant(Tree& tree, const State& state, double log_weight) const;
  // Both return false if the trajectory must end.
  bool grow(Tree& tree, State& edge, double time, std::int64_t depth);
  bool join(Tree& tree, Tree& next, bool prefers_next);

  const Density& density_;
  const Metric& metric_;
  Generator& generator_;
  std::normal_distribution<double> normal_;
  std::uniform_real_distribution<double> uniform_;

  Transition transition_;
  double first_log_density_ = 0;
  double first_kinetic_ = 0;
  State forward_;
  State backward_;
  Tree whole_;
  std::vector<Tree> spares_;  // One for each depth.
  Vector scratch_;
};

}  // namespace pullback::infer::detail
