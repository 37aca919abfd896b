// The equations of a root, as a function of one vector and of what they capture.
#pragma once

#include "pullback/control/custom_rule.h"
#include "pullback/graph/stage.h"

namespace pullback::detail::newton {

struct Linearization {
  Array residual;
  Array jacobian;
};

class Equations {
 public:
  // From the unknowns and then the parameters, to as many residuals.
  explicit Equations(Graph graph);

  [[nodiscard]] Linearization linearize(const Array& x, const Arrays& parameters) const;

  // The derivative of a root in the parameters.
  [[nodiscard]] Rule implicit_rule() const;

  // The relative error of the least accurate step, or 0 if there is only rounding.
  [[nodiscard]] double truncation_error() const;

 private:
  GraphPtr graph_;
};

// It is not finite if the matrix is singular.
Array invert(const Array& matrix);

// In which zero wins over inf and NaN.
Array times(const Array& matrix, const Array& vector);

}  // namespace pullback::detail::newton
