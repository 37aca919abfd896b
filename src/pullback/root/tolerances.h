// When a search ends. Every length here has the units of its unknown, and none is a constant.
#pragma once

#include <cstdint>

#include "pullback/root/equations.h"
#include "pullback/root/root.h"
#include "pullback/root/sparse_newton.h"

namespace pullback::detail::newton {

// What steps from one point are compared with. Each has an element for each unknown.
struct Lengths {
  // Rounding hides anything shorter.
  Array resolution;
  // What the user's tolerances allow, and at least that.
  Array requested;
  // What will do if a full step gains nothing: the error of the solves in f.
  Array truncation;
  // What will do if no fraction of a step gains anything: the noise that f may hide.
  Array tolerable;
  // So near the end that the slope of a simple root has stopped changing.
  Array close;
};

class Tolerances {
 public:
  // `epsilon` is that of the narrower of x and f.
  Tolerances(const RootOptions& options, double epsilon, const RoundingModel& rounding);

  // `reach` is the largest that each unknown has been, and `travel` its distance from the start.
  [[nodiscard]] Lengths lengths(const Array& x, const Uncertainty& uncertainty, const Array& reach,
                                const Array& travel) const;

  // Whether the Jacobian cannot be told from a singular one.
  [[nodiscard]] Array is_singular(const Assessment& point) const;

  [[nodiscard]] SparseSettings for_sparse_search() const {
    return {max_steps, epsilon, least_error_, hidden_error_, rtol_, atol_};
  }

  std::int64_t max_steps;
  double epsilon;
  bool is_given;  // Whether the user gave `rtol` or `atol`.

 private:
  double rtol_;
  double atol_;
  bool has_rtol_;
  // The relative error to expect of the Jacobian's entries.
  double accuracy_;
  // That which f's terms are known to have, and may have without its showing in the formula.
  double least_error_;
  double hidden_error_;
  bool is_opaque_;
};

// Noise is told from a steep part of f by looking this much closer than Newton's step.
inline constexpr double closer_look = 0x1p-12;

// Whether every element of `step` is that short.
Array within(const Array& step, const Array& length);

// `step`, but long enough to change `x`. Only the slope at a second point tells a root from a pole.
Array at_least_rounding(const Array& step, const Array& x);

// At a multiple root the slope halves at every step, however close, while at a simple root it holds
// in the end. So the steps at which it `fell` are counted, since the last at which it `held`.
Array count_halvings(const Array& count, const Array& fell, const Array& held);
Array suggests_multiple_root(const Array& count);

}  // namespace pullback::detail::newton
