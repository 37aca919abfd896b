// Products of matrices that fit the caches. BLAS first copies both operands and clears the result,
// which only large matrices repay. This reads `a` where it lies.
#pragma once

#include "pullback/core/matrix.h"

namespace pullback::detail {

// Whether the CPU can run `multiply_directly`. PULLBACK_LANES below 4 turns it off.
bool has_direct_product();

// c = alpha a b + beta c on this thread, for float and double. The elements of each row of `c` must
// be adjacent, and `a` not empty. With beta = 0, `c` is not read. Returns whether `c` may hold NaN.
//
// An element's rounding depends on its own row of `a` and column of `b` alone, so neither on how a
// product is divided nor on the width of the registers.
template <class T>
bool multiply_directly(T alpha, Matrix<T> a, Matrix<T> b, T beta, Matrix<T> c);

}  // namespace pullback::detail
