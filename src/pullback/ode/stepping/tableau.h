// A method is a table of coefficients.
#pragma once

#include <vector>

#include "pullback/ode/options.h"

namespace pullback::detail::integration {

using Coefficients = std::vector<double>;

// Stage s evaluates f at t + c[s] h and y + H sum_j a[s][j] k_j. H is h for an explicit method,
// whose k are slopes, and 1 for a Rosenbrock method, whose k are increments.
struct Tableau {
  // The error estimate shrinks as h to this power.
  int error_power = 5;
  // The row of `a` that gives the end of the step. An explicit method evaluates f there, for the
  // next step to reuse, and its later stages serve dense output alone.
  int end = 0;
  Coefficients c;
  std::vector<Coefficients> a;
  Coefficients error;
  // An estimate of lower order, which tempers `error` for long steps. It may be empty.
  Coefficients coarse_error;
  // At the fraction x of a step, k_j has the weight
  // x (dense[0][j] + (1 - x) (dense[1][j] + x (dense[2][j] + (1 - x) (...)))).
  std::vector<Coefficients> dense;
  // Where the stability region meets the negative real axis, for an explicit method.
  double stability_limit = 0;

  // A Rosenbrock method solves, with J and f_t taken at the start of the step,
  // (M / (gamma h) - J) k_s = f + M sum_j coupling[s][j] k_j / h + time_weights[s] h f_t.
  double gamma = 0;
  std::vector<Coefficients> coupling;
  Coefficients time_weights;
};

const Tableau& tableau_of(ode::Method method);

}  // namespace pullback::detail::integration
