// The two searches for a root. A step evaluates the equations once and has no branch, so that the
// members of a batch run side by side on lanes.
#pragma once

#include <cstdint>

#include "pullback/root/equations.h"
#include "pullback/root/root.h"

namespace pullback::detail::newton {

// The values of an int64 scalar.
// NOLINTNEXTLINE(cppcoreguidelines-use-enum-class): they are used as numbers.
enum Status : std::uint8_t { searching, found, lost, singular, not_finite, same_sign, jumps };

// At a multiple root the slope halves at every step, however close, while at a simple root it holds
// in the end. So steps that halve it are counted, up to five, and those that hold it count back:
// noise can fake one of those, but not two.
Array count_halvings(const Array& count, const Array& halved, const Array& held);
Array suggests_multiple_root(const Array& count);

// The results are bools, which hold if every element of `step` is that small beside `x`.
class Tolerances {
 public:
  Tolerances(const RootOptions& options, double epsilon, double truncation_error);

  [[nodiscard]] Array met(const Array& step, const Array& x) const;
  // What will do if noise in f stops the search.
  [[nodiscard]] Array met_loosely(const Array& step, const Array& x) const;
  [[nodiscard]] Array is_rounding(const Array& step, const Array& x) const;
  // So close that the slope of a simple root seldom changes much.
  [[nodiscard]] Array is_close(const Array& step, const Array& x) const;

  std::int64_t max_steps;
  double epsilon;
  // What noise in f amounts to for an x near 0, which has no scale of its own.
  double floor;
  // The relative error to expect of the Jacobian's entries.
  double accuracy;

 private:
  double rtol_;
  double atol_;
  double loose_rtol_;
};

struct Problem {
  const Equations& equations;
  Arrays parameters;
  Tolerances tolerances;
  // Vectors. The bounds may be undefined.
  Array x0;
  Array lower;
  Array upper;
};

struct Outcome {
  Array status;
  Array steps;
  Array x;
};

Outcome damped_newton(const Problem& problem);
// For one unknown and both bounds.
Outcome bracketed_newton(const Problem& problem);

}  // namespace pullback::detail::newton
