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
};

// `a` must be floating and square.
LuFactors factor_lu(const Array& a);

// a^-1 b or a^-T b, for `b` of a's batch shape and dtype. It is not finite if a pivot is zero.
Array lu_solve(const LuFactors& factors, const Array& b, bool transposed = false);

}  // namespace pullback::linalg::detail
