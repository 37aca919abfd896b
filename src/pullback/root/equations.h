// The equations of a root, as a function of one vector and of what they capture.
#pragma once

#include "pullback/control/custom/custom_rule.h"
#include "pullback/graph/stage.h"
#include "pullback/root/rounding.h"
#include "pullback/sparse/colouring.h"

namespace pullback::detail::newton {

// What the equations say at a point.
struct Assessment {
  Array residual;
  Array jacobian;
  Array inverse;
  Uncertainty uncertainty;
};

struct SparseJacobian {
  sparse::PatternPtr pattern;
  sparse::detail::Colouring colouring;
};

class Equations {
 public:
  // From the unknowns and then the parameters, to as many residuals.
  explicit Equations(Graph graph);

  [[nodiscard]] Assessment assess(const Array& x, const Arrays& parameters) const;

  // That of the Jacobian, if it is large and sparse enough to be worth using. Otherwise null.
  [[nodiscard]] sparse::PatternPtr pattern() const {
    return sparse_ != nullptr ? sparse_->pattern : nullptr;
  }
  // With a pattern: the residuals, the Jacobian's entries, and a bound on each residual's error.
  [[nodiscard]] Arrays assess_sparsely(const Array& x, const Arrays& parameters) const;

  // The derivative of a root in the parameters.
  [[nodiscard]] Rule implicit_rule() const;

  [[nodiscard]] const RoundingModel& rounding() const { return rounding_; }

 private:
  GraphPtr graph_;
  // For the search, with branches and short loops written out so that their rounding shows.
  GraphPtr expanded_;
  RoundingModel rounding_;
  std::shared_ptr<const SparseJacobian> sparse_;
};

// It is not finite if the matrix is singular.
Array invert(const Array& matrix);

// In which zero wins over inf and NaN.
Array times(const Array& matrix, const Array& vector);

}  // namespace pullback::detail::newton
