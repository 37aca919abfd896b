// The stabilising solutions of the algebraic Riccati equations.
#pragma once

#include "pullback/linalg/kernels/schur.h"

namespace pullback::linalg::detail::dense {

// `q` and `r` are Hermitian.
struct Regulator {
  Equation equation;
  Dense a;
  Dense b;
  Dense q;
  Dense r;
  Dense s;
};

struct RiccatiSolution {
  Dense x;
  // The inverse of R, or in discrete time of R + B^H X B.
  Dense weight_inverse;
  Dense gain;
  // A - B K for the gain K, and its Schur form.
  Dense closed_loop;
  Schur form;
};

// `rounding` is the epsilon of the dtype that the matrices came in.
Status solve_riccati(const Regulator& problem, double rounding, RiccatiSolution& solution);

}  // namespace pullback::linalg::detail::dense
