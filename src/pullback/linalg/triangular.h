#pragma once

#include "pullback/linalg/arguments.h"

namespace pullback::linalg::detail {

// t^-1 b and b t^-1, for matrices of one batch shape and dtype, without any check.
Array triangular_solve(const Array& t, Triangle triangle, const Array& b);

inline Array triangular_divide(const Array& b, const Array& t, Triangle triangle) {
  return transpose(triangular_solve(transpose(t), triangle.transposed(), transpose(b)));
}

// Raises, naming `caller`, if l l^T is singular to rounding. It reads the lower triangle of `l`.
void require_nonsingular_product(const char* caller, const Array& l);
// The same as marks, along a last axis.
Array singular_products(const Array& l);

}  // namespace pullback::linalg::detail
