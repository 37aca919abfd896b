// Linear systems. In each, a `b` of rank 1 is a vector and any other is matrices, whose leading
// axes broadcast with those of `a`. A singular matrix raises LinAlgError, and NaN propagates.
#pragma once

#include <cstdint>

#include "pullback/graph/array.h"

namespace pullback::linalg {

// Which triangle holds the matrix. It has no default, since a wrong guess reads only the diagonal.
struct Lower {
  Lower(bool value) : value(value) {}

  bool value;
};

struct TriangularOptions {
  Lower lower;
  // Solves with the transpose.
  bool trans = false;
  // Takes the diagonal to be ones, and does not read it.
  bool unit_diagonal = false;
};

// x with a x = b, reading one triangle of `a`: `solve_triangular(a, b, {.lower = true})`.
Array solve_triangular(const Array& a, const Array& b, TriangularOptions options);

// x with a x = b, given the Cholesky factor of a. Raises if a is singular to rounding.
Array cho_solve(const Array& factor, bool lower, const Array& b);

// By LU with partial pivoting. A matrix is singular if rounding its elements could make it so.
Array solve(const Array& a, const Array& b);
Array inv(const Array& a);

// A negative power is that of the inverse.
Array matrix_power(const Array& a, std::int64_t n);

struct LuResult {
  Array p;  // Row i of `a` is row p[i] of l u: int64, of shape (..., m).
  Array l;  // (..., m, k) with a unit diagonal, where k = min(m, n).
  Array u;  // (..., k, n).
};

// A singular matrix has factors too, but they have no derivative past a zero pivot.
LuResult lu(const Array& a);

}  // namespace pullback::linalg
