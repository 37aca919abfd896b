// Sparse Jacobians and Hessians. The pattern is read from the program, so it holds for every value
// of the arguments. `f` is traced, and runs once. Each then costs a pass for each colour,
// or for a Hessian with many, about as much as its data: see `sparse/hessian.h`.
#pragma once

#include <functional>

#include "pullback/sparse/matrix.h"
#include "pullback/transforms/derivatives.h"

namespace pullback::sparse {

using MatrixFunction = std::function<Matrix(const Arrays&)>;

// It has a row for each element of the results of `f`, and a column for each of the arguments at
// `argnums`, in order. Their sizes must be fixed.
MatrixFunction jacobian(Function f, std::vector<int> argnums = {0});
MatrixFunction hessian(ScalarFunction f, std::vector<int> argnums = {0});

}  // namespace pullback::sparse
