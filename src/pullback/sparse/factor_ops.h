// The operations on the factors of a sparse matrix. None raises: a fault gives NaN.
#pragma once

#include "pullback/sparse/kernels/factors.h"
#include "pullback/sparse/matrix.h"

namespace pullback::sparse::detail {

// The factors travel beside a token. They are made again from the values if a copy of it has lost
// them, so a result never depends on the token.
struct Factored {
  PatternPtr pattern;
  Factoring factoring = Factoring::lu;
  Array values;
  Array token;
};

struct Factorisation {
  Factored factored;
  Array fault;  // A `Fault`, and the unknown at fault: int64 scalars.
  Array culprit;
};

// The token for the factors of each member, for an operation that has made them on its way. Those
// that are null are made when they are needed.
Tensor token_for(const Dims& members, std::vector<std::shared_ptr<const Factors>> factors);

// For Cholesky's, the pattern and the values must be symmetric, with the whole diagonal.
Factorisation factor(const Matrix& a, Factoring factoring);

// For the vectors along the last axis of `b`, which has the dtype of the values.
Array solve_with(const Factored& a, const Array& b, bool transposed = false);

// These two are for Cholesky's. The second gives the inverse at the matrix's own entries.
Array logdet_of(const Factored& a);
Array selected_inverse_of(const Factored& a);

}  // namespace pullback::sparse::detail
