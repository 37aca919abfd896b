// Finds the modes that grow near a lane's state: the eigenvalues of f's Jacobian J that have a
// positive real part.
//
// For a shift s > 0, an eigenvalue r of J is an eigenvalue 1 / (1 - r / s) of s (s - J)^-1. The
// modes that decay fill the disc between 0 and 1, and those that grow lie outside it, where
// Arnoldi's method looks first. One shift shows the rates within a few decades of it.
#pragma once

#include <complex>
#include <optional>
#include <vector>

#include "pullback/ode/driver/member_progress.h"
#include "pullback/ode/driver/ritz.h"
#include "pullback/ode/stepping/iteration_matrix.h"

namespace pullback::detail::integration {

// Each search is among some of the differential states, and holds the others fixed.
class Growth {
 public:
  using Rate = std::complex<double>;

  explicit Growth(MemberProgress& course);

  // Those that are no slower than about `slowest`. One may be listed more than once.
  std::vector<Rate> rates(int lane, const std::vector<Index>& states, double slowest);
  // The slowest that is also there a tolerance away, and at later times. That of -y^2, just below
  // zero, is not.
  std::optional<Rate> lasting_rate(int lane, const std::vector<Index>& states);

 private:
  // At `t_` and `y_`.
  std::vector<RitzValue> spectrum(int lane, const std::vector<Index>& states, double shift);
  bool lasts(int lane, const std::vector<Index>& states, Rate rate);

  MemberProgress& course_;
  Group& group_;
  PerLane t_;
  Rows y_;
  Rows side_;
  IterationMatrix matrix_;
};

}  // namespace pullback::detail::integration
