// The linear solve that the rules of the matrix equations and of the square root share.
#pragma once

#include "pullback/linalg/dense_op.h"

namespace pullback::linalg::detail {

using dense::Equation;

// A matrix, and the Schur form of it or else of its adjoint.
struct Coefficient {
  Array matrix;
  SchurForm form;
  bool form_is_of_adjoint = false;

  [[nodiscard]] Coefficient adjoint() const {
    return {detail::adjoint(matrix), form, !form_is_of_adjoint};
  }
};

// X of an equation that is known not to be singular. All have one batch shape.
Array sylvester_solve(Equation equation, const Coefficient& a, const Coefficient& b,
                      const Array& c);

}  // namespace pullback::linalg::detail
