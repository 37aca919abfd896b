// One LU factorisation, which solves, determinants and all their derivatives then share.
#pragma once

#include "pullback/linalg/arguments.h"

namespace pullback::linalg::detail {

// `kernels/small_lu.h` describes the factors. They are constants to every derivative, which goes
// to `a` instead.
struct LuFactors {
  Array a;
  Array packed;
  Array swaps;
  // A bool for each pivot that is zero, or all rounding error.
  Array lost;
  // A column: the factors are those of diag(scales) a. Undefined means ones.
  Array scales = {};
};

// `a` must be floating and square in all three.
LuFactors factor_lu(const Array& a);
// With the rows scaled if they need it, so that solves do not depend on units.
LuFactors factor_scaled(const Array& a);
// The same, but raises, naming `caller`, if `a` is singular to rounding.
LuFactors factor_nonsingular(const char* caller, const Array& a);

// a^-1 b or a^-T b, for `b` of a's batch shape and dtype. It is not finite if a pivot is zero.
Array lu_solve(const LuFactors& factors, const Array& b, bool transposed = false);

}  // namespace pullback::linalg::detail
