// The SIMD code that is written by hand: batches of small matrices, products and optimiser steps.
#include "bounds/guard_pages.h"
#include "pullback/pullback.h"
#include "samples.h"

namespace pullback::testing {
namespace {

class HandWritten : public ::testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(Each, HandWritten, ::testing::Values(DType::float32, DType::float64));

// Uses none of the code for products.
Array product(const Array& a, const Array& b) {
  return sum(expand_dims(a, -1) * expand_dims(b, -3), Axes{-2});
}

// The same matrices, stored by columns.
Array by_columns(const Array& a) {
  return matrix_transpose(Array(matrix_transpose(a).value().copy()));
}

void check_factors(const Array& a, const Array& b) {
  const double tolerance = rounding(a.dtype());
  const Array l = linalg::cholesky(a);
  ASSERT_TRUE(close({product(l, matrix_transpose(l))}, {a}, tolerance));
  ASSERT_TRUE(close({product(a, linalg::solve(a, b)), product(a, linalg::cho_solve(l, true, b)),
                     product(l, linalg::solve_triangular(l, b, {.lower = true})),
                     product(a, product(linalg::inv(a), b))},
                    {b, b, b, b}, tolerance));
  const Array log_determinant = 2 * sum(log(diagonal(l)), Axes{-1});
  ASSERT_TRUE(close({linalg::slogdet(a).logabsdet, log(linalg::det(a))},
                    {log_determinant, log_determinant}, tolerance));
}

// Up to 16 rows go on lanes, of which there are 2, 4 or 8.
TEST_P(HandWritten, FactorsOfBatches) {
  guarded([] {
    for (const std::int64_t n : {1, 2, 3, 4, 5, 8, 9, 16, 17}) {
      for (const std::int64_t members : either_side_of({2, 4, 8})) {
        SCOPED_TRACE(::testing::Message() << members << " matrices of " << n << " rows");
        const Array g = sample({members, n, n}, GetParam());
        const Array a = g + matrix_transpose(g) + 4 * n * eye(n, GetParam());
        const Array b = sample({members, n, 1 + members % 3}, GetParam());
        check_factors(a, b);
        check_factors(by_columns(a), by_columns(b));
      }
    }
  });
}

void check_products(const Dims& batch, std::int64_t m, std::int64_t k, std::int64_t n,
                    DType dtype) {
  const auto matrices = [&](std::int64_t rows, std::int64_t columns) {
    Dims dims = batch;
    dims.insert(dims.end(), {rows, columns});
    return sample(dims, dtype, rows);
  };
  const Array a = matrices(m, k);
  const Array b = matrices(k, n);
  const Array expected = product(a, b);
  ASSERT_TRUE(close({matmul(a, b), matmul(by_columns(a), b), matmul(a, by_columns(b)),
                     matmul(by_columns(a), by_columns(b))},
                    {expected, expected, expected, expected}, rounding(dtype)))
      << "with an inner size of " << k;
}

TEST_P(HandWritten, ProductsOfBatches) {
  guarded([] {
    for (const std::int64_t members : either_side_of({2, 4, 8})) {
      for (const std::int64_t n : either_side_of({2, 4, 8, 16})) {
        check_products({members}, n, n, n, GetParam());
        check_products({members}, 3, n, 17 - n, GetParam());
      }
    }
  });
}

TEST_P(HandWritten, ProductsOfTwoMatrices) {
  guarded([] {
    for (const std::int64_t m : {1, 3, 4, 5, 6, 7, 13, 33}) {
      for (const std::int64_t n : either_side_of({2, 4, 8, 16, 32})) {
        for (const std::int64_t k : {1, 8, 19}) {
          check_products({}, m, k, n, GetParam());
        }
      }
    }
    // A block of the product is 192 rows by 128 terms.
    for (const std::int64_t more : {-1, 0, 1}) {
      check_products({}, 192 + more, 128 + more, 8 + more, GetParam());
    }
    // A transposed left operand this long is turned round, a square at a time.
    check_products({}, 263, 11, 517, GetParam());
  });
}

// Adam's first step moves each number by the rate, against the sign of its gradient.
TEST_P(HandWritten, OptimiserSteps) {
  guarded([] {
    for (const std::int64_t n : either_side_of({2, 4, 8, 16, 32})) {
      const Array x = sample({3, n}, GetParam());
      optim::Adam adam({x, x}, {.lr = 0.25, .lazy = true});
      const Array ends = index_array({0, 2});
      adam.step({x, sparse::from_slices({0, ends, take(x, ends)}, 3)});
      ASSERT_TRUE(close(adam.params(), {x - 0.25, at(x, {ends}).subtract(0.25)}, 1e-6));
    }
  });
}

}  // namespace
}  // namespace pullback::testing
