// Halving the panels with the largest errors, until every element of an integrand has converged.
#pragma once

#include <string_view>

#include "pullback/numerics/quad/integrand.h"

namespace pullback::detail::quadrature {

struct Tolerances {
  double absolute = 0;
  double relative = 0;
  double limit = 0;
};

// The integrals of all the elements, and then the errors of the integrand's own. Empty stands for
// zeros. Raises SolveError, which begins with `caller`, if one does not converge.
std::vector<double> integrate(const Integrand& integrand, const Tensors& parameters,
                              const Tolerances& tolerances, std::string_view caller);

}  // namespace pullback::detail::quadrature
