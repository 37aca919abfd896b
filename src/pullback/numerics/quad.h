// Adaptive quadrature. Each derivative is an adaptive integral too, with its own control of error.
#pragma once

#include <cstdint>
#include <functional>

#include "pullback/graph/array.h"

namespace pullback::integrate {

struct QuadOptions {
  // The error must be at most the larger of `epsabs` and `epsrel` times the integral. An integrand
  // that is small beside `epsabs` is still integrated to its own scale, where `limit` allows.
  double epsabs = 1.49e-8;
  double epsrel = 1.49e-8;
  // The number of subintervals. Break points and derivatives are allowed more.
  std::int64_t limit = 50;
  // A vector of places at which the integrand is singular or has a narrow peak.
  Array points = {};
  // Whether the integrand may be complex. The two parts of the error are those of the value's.
  bool complex_func = false;
};

struct QuadResult {
  Array value;
  Array error;  // An estimate, with no derivative.
};

// The integral of `f` from `a` to `b`, which may be infinite, or integrable singularities. `f` is
// traced, and maps a float64 scalar to a scalar. Its kinks and jumps are located. The value is
// differentiable in the limits and in whatever `f` captures.
//
// Raises SolveError if the integral, or that of a derivative which is taken, does not converge.
QuadResult quad(const std::function<Array(const Array&)>& f, const Array& a, const Array& b,
                const QuadOptions& options = {});

}  // namespace pullback::integrate
