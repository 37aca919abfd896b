#include "pullback/sparse/matrix.h"

#include <gtest/gtest.h>

#include <cmath>

#include "pullback/linalg/linalg.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/products/matmul.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/sparse/kernels/linear_solver.h"
#include "pullback/sparse/solve.h"
#include "pullback/transforms/derivatives.h"

namespace pullback {
namespace {

// Ones just above the diagonal.
sparse::Matrix shift(std::int64_t n) {
  return sparse::matrix(1.0, arange(n - 1), arange(n - 1) + 1, {n, n});
}

sparse::Matrix laplacian(std::int64_t side) {
  const sparse::Matrix same = sparse::eye(side);
  const sparse::Matrix line = 2.0 * same - shift(side) - shift(side).transposed();
  return sparse::kron(line, same) + sparse::kron(same, line);
}

Array wave(std::int64_t n) { return sin(arange(n) + 1.0); }

double distance(const Array& a, const Array& b) { return max(abs(a - b)).item(); }

TEST(SparseMatrix, MultipliesAsADenseOne) {
  const sparse::Matrix a = laplacian(3) + shift(9);
  const Array dense = a.todense();
  EXPECT_LT(distance(sparse::matmul(a, wave(9)), matmul(dense, wave(9))), 1e-14);
  EXPECT_LT(distance(sparse::matmul(wave(9), a), matmul(wave(9), dense)), 1e-14);
  EXPECT_EQ(distance(sparse::matmul(a, a).todense(), matmul(dense, dense)), 0);
}

TEST(SparseMatrix, SolvesEntryByEntryAndInFronts) {
  for (const std::int64_t side : {4, 50}) {
    const sparse::Matrix a = laplacian(side) + 0.3 * shift(side * side);
    const Array x = wave(side * side);
    EXPECT_EQ(sparse::detail::lu_plan(a.pattern())->supernodal.has_value(), side == 50);
    EXPECT_LT(distance(sparse::solve(a, sparse::matmul(a, x)), x), 1e-9);
  }
}

TEST(SparseMatrix, PivotsPastZerosOnTheDiagonalInAnyUnits) {
  const sparse::Matrix skew = shift(40) - shift(40).transposed() + 0.0 * sparse::eye(40);
  for (const double spread : {0.0, 200.0}) {
    const sparse::Matrix a = sparse::matmul(sparse::diags(exp(spread * wave(40))), skew);
    EXPECT_LT(distance(sparse::solve(a, sparse::matmul(a, wave(40))), wave(40)), 1e-13);
  }
}

TEST(SparseMatrix, RefusesASingularOne) {
  const sparse::Matrix a = shift(5) - shift(5).transposed() + 0.0 * sparse::eye(5);
  EXPECT_THROW(sparse::solve(a, wave(5)), LinAlgError);
}

TEST(SparseMatrix, DifferentiatesALogDeterminantAsADenseOne) {
  const sparse::Matrix grid = laplacian(12);
  const auto ours = [&](const Arrays& args) {
    return sparse::cholesky(grid + sparse::diags(args[0])).logdet();
  };
  const auto dense = [&](const Arrays& args) {
    const Array factor = linalg::cholesky((grid + sparse::diags(args[0])).todense());
    return 2 * sum(log(diagonal(factor)));
  };
  const Arrays found = value_and_grad(ours)({1 + wave(144)});
  const Arrays expected = value_and_grad(dense)({1 + wave(144)});
  EXPECT_NEAR(found[0].item(), expected[0].item(), 1e-11);
  EXPECT_LT(distance(found[1], expected[1]), 1e-13);
}

}  // namespace
}  // namespace pullback
