// Newton's method with a line search, for one block. Its caller evaluates each `trial`.
//
// Where the Hessian is not positive definite, it is shifted, and a direction of negative curvature
// leads off a saddle. A search succeeds only where the Hessian is positive definite, has held along
// the last step, and asks for a step that rounding could cause. If f has pieces, it must also be
// positive definite just to either side. No test has a unit.
#pragma once

#include <cstdint>

#include "pullback/core/function_ref.h"
#include "pullback/optim/argmin/curvature.h"
#include "pullback/optim/argmin/line_search.h"

namespace pullback::detail::descent {

// NOLINTNEXTLINE(cppcoreguidelines-use-enum-class): they are used as numbers.
enum Status : std::uint8_t {
  searching,
  found,
  not_finite,
  unbounded,
  flat,
  kink,
  edge,
  lost,
  rough,  // Found, but rounding spoils what is wanted of the Hessian.
};

struct Point {
  [[nodiscard]] bool is_finite() const;

  Vector x;
  Vector gradient;
  Vector hessian;
  double value = 0;
  double size = 0;  // The sum of those of the terms.
};

class Descent {
 public:
  // A bound on the error of one element of the gradient at `best`. It is dear.
  using Errors = FunctionRef<double(Index)>;

  // `trial.x` must then be set to the start.
  Descent(const Block& block, const Accuracy& accuracy);

  // Takes in the `trial`, and sets the next or else the `status`.
  void advance(Errors errors);
  // The same for one at which the function has failed.
  void retreat(Errors errors);

  // The fall that the trial is meant to bring.
  [[nodiscard]] double promise() const { return is_probing_ ? 0 : line_.promise(); }
  // The unknown of the block that a failure concerns most.
  [[nodiscard]] Index culprit() const;
  // Once it is found: about what rounding does to f + log det(H) / 2.
  [[nodiscard]] double error_of_integral() const;

  Status status = searching;
  Point best;
  Point trial;
  Curvature curvature;

 private:
  [[nodiscard]] double rounding(std::size_t i) const;
  [[nodiscard]] bool is_within_rounding() const;
  [[nodiscard]] double relative_length(const Vector& step) const;
  [[nodiscard]] bool is_stationary(const Errors* errors = nullptr) const;
  [[nodiscard]] LineSearch::Sample sample(const Point& point) const;
  bool curvature_holds();
  [[nodiscard]] bool has_same_hessian() const;
  [[nodiscard]] bool is_blocked() const;
  void count_singular_step(const LineSearch::Sample& own);
  void count_trial();
  // Returns twice the fall that it promises.
  double step_from(const Point& point, Vector& step) const;

  bool follows_model(Errors errors);
  void adopt(bool has_held);
  bool last_digit_matters();
  bool aim_newton(bool has_held);
  void aim_shifted();
  bool aim_along_negative_curvature();
  void begin_line(double first_length);
  void go_on(Errors errors);
  void probe(Status suspicion);
  void place(double length);
  void finish();
  void look_around();
  void give_up(Status cause);

  const Block& block_;
  const Accuracy& accuracy_;
  double slack_;  // A change in value that noise may cause, relative to the size of its terms.
  LineSearch line_;
  Vector step_;
  Vector spare_;
  Vector reach_;   // The largest that each unknown has been.
  Vector stride_;  // Its longest step along which the curvature has held. Only if f has pieces.
  double gain_ = 0;
  // The least since the curvature has held: that, and the relative length of a step.
  double least_gain_ = 0;
  double least_length_ = 0;
  bool is_definite_ = false;
  bool is_newton_ = false;   // Whether `step_` is Newton's,
  bool is_falling_ = false;  // or a direction of negative curvature.
  bool is_probing_ = false;
  bool is_fading_ = false;  // Whether the curvature fell along the last step.
  std::int64_t trials_ = 0;
  std::int64_t hindered_trials_ = 0;  // Those in a row near an obstacle, or while f levels off.
  int fading_steps_ = 0;              // Those since one that fell and did not fade.
  int singular_steps_ = 0;            // Those on one quadratic, whose Hessian is singular.
  int sides_ = 0;                     // Those of the minimum that have been visited.
  int probes_ = 0;
  int shifts_ = 0;
  int idle_steps_ = 0;  // Those in a row whose fall the values do not show.
  Status suspicion_ = lost;
  Status obstacle_ = lost;  // What the line searches last ran into,
  int clear_steps_ = 0;     // and the steps since.
};

}  // namespace pullback::detail::descent
