// All of `pullback::linalg`. docs/linear-algebra.md states the conventions and derives the rules.
#pragma once

#include "pullback/linalg/banded.h"
#include "pullback/linalg/cholesky.h"
#include "pullback/linalg/determinant.h"
#include "pullback/linalg/eig.h"
#include "pullback/linalg/eigh_tridiagonal.h"
#include "pullback/linalg/equations.h"
#include "pullback/linalg/expm.h"
#include "pullback/linalg/lu_factor.h"
#include "pullback/linalg/matrix_functions.h"
#include "pullback/linalg/norm.h"
#include "pullback/linalg/qr.h"
#include "pullback/linalg/solve.h"
#include "pullback/linalg/spectral.h"
#include "pullback/linalg/structured.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/products/products.h"

namespace pullback::linalg {

using pullback::cross;
using pullback::diagonal;
using pullback::matmul;
using pullback::matrix_transpose;
using pullback::outer;
using pullback::tensordot;
using pullback::vecdot;

// Of the last two axes, where `pullback::trace` takes the first two.
inline Array trace(const Array& x, std::int64_t offset = 0) {
  return pullback::trace(x, offset, -2, -1);
}

}  // namespace pullback::linalg
