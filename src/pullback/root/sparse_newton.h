// Damped Newton for many equations with a sparse Jacobian. There is no inverse to bound each
// unknown with, so it ends by the equations: each residual must be within what rounding does to it.
#pragma once

#include <memory>
#include <vector>

#include "pullback/root/status.h"
#include "pullback/sparse/kernels/factors.h"

namespace pullback::detail::newton {

using Vector = std::vector<double>;

// An error that they raise because of the numbers makes the search step back.
class SparseEquations {
 public:
  struct Linearisation {
    Vector residuals;
    Vector slopes;
    Vector noise;  // Of each residual, apart from what the rounding of the unknowns does.
  };

  virtual Vector residuals(const Vector& x) = 0;
  virtual Linearisation linearise(const Vector& x) = 0;
  // The nearest point at which they may be evaluated.
  [[nodiscard]] virtual Vector confined(Vector x) const = 0;

 protected:
  ~SparseEquations() = default;
};

struct SparseSettings {
  std::int64_t max_steps = 0;
  double epsilon = 0;
  // Relative errors of the terms: one that they are known to have, and one that they may hide.
  double least_error = 0;
  double hidden_error = 0;
  // It may also end with a step of at most atol + rtol |x|.
  double rtol = 0;
  double atol = 0;
  // For `hidden_error`, each unknown counts as at least this large. It may be empty.
  Vector least_sizes = {};
};

struct SparseOutcome {
  Status status = searching;
  std::int64_t steps = 0;
  Vector x;
  // After a failure: an unknown that the Jacobian leaves open, or the one with the most left to do.
  Index culprit = -1;
};

SparseOutcome search_sparsely(SparseEquations& equations, const sparse::PatternPtr& pattern,
                              const SparseSettings& settings, Vector start);

}  // namespace pullback::detail::newton
