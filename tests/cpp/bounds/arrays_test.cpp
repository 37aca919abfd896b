// Compiled programs on arrays of awkward lengths and layouts, against their plain evaluation.
#include "bounds/guard_pages.h"
#include "pullback/pullback.h"
#include "samples.h"

namespace pullback::testing {
namespace {

// Every lane count, a pair of the widest packs, and the block of 1,024.
const std::vector<std::int64_t> lengths = either_side_of({1, 2, 4, 8, 16, 32, 1024, 2048});

// Vectors of length `n` that reach both ends of their storage: dense, reversed, every other
// element, and one element repeated.
Arrays layouts(std::int64_t n, DType dtype) {
  const Array dense = sample({n}, dtype);
  if (n == 0) {
    return {dense};
  }
  return {dense, Array(dense.value().view({n}, {-1}, n - 1)),
          Array(sample({2 * n - 1}, dtype).value().view({n}, {2})),
          Array(sample({1}, dtype).value().view({n}, {0}))};
}

// `f` takes two vectors and a scalar.
void check_on_vectors(DType dtype, const Function& f) {
  guarded([&] {
    const Function compiled = jit(f, {ShapeSpec{"n"}, ShapeSpec{"n"}, std::nullopt});
    for (const std::int64_t n : lengths) {
      for (const Array& x : layouts(n, dtype)) {
        const Arrays args{x, sample({n}, dtype, 2), sample({}, dtype, 3)};
        ASSERT_TRUE(close(compiled(args), f(args), rounding(dtype)));
      }
    }
  });
}

class Floats : public ::testing::TestWithParam<DType> {};
INSTANTIATE_TEST_SUITE_P(Each, Floats, ::testing::Values(DType::float32, DType::float64));

TEST_P(Floats, ElementwiseWithOutputsOfEveryDtype) {
  check_on_vectors(GetParam(), [](const Arrays& x) {
    const Array y = x[0] * x[1] + x[2];
    return Arrays{exp(y),
                  y < 2,
                  astype(y * 9, DType::int32),
                  astype(y, DType::int64),
                  astype(y, DType::float32),
                  astype(y, DType::float64)};
  });
}

TEST_P(Floats, SumsAndTheirGradients) {
  const auto loss = [](const Arrays& x) { return sum(tanh(x[0] * x[2]) * x[1]); };
  check_on_vectors(GetParam(), value_and_grad(loss, {0, 1, 2}));
}

TEST(Integers, AndBools) {
  for (const DType dtype : {DType::int32, DType::int64}) {
    check_on_vectors(dtype, [](const Arrays& x) {
      const Array y = floor_divide(x[0] * x[2], x[1] + 1) ^ x[1];
      return Arrays{y, sum(y * 2), y > x[0]};
    });
  }
  check_on_vectors(DType::boolean, [](const Arrays& x) {
    return Arrays{(x[0] & ~x[1]) ^ x[2], sum(x[0] | x[1]), where(x[0] ^ x[1], 2.0, 3.0)};
  });
}

// From 2,048 elements on, a maths function is compiled without `jit`.
TEST_P(Floats, EagerMathsFunctions) {
  guarded([] {
    for (const std::int64_t n : either_side_of({2048, 2052, 2056, 2064, 3072})) {
      for (const Array& x : layouts(n, GetParam())) {
        std::vector<double> logs = x.to_vector();
        std::ranges::transform(logs, logs.begin(), [](double each) { return std::log(each); });
        ASSERT_TRUE(close({log(x)}, {astype(asarray(logs), GetParam())}, rounding(GetParam())));
      }
    }
  });
}

TEST_P(Floats, BroadcastsTransposesAndSumsOverEachAxis) {
  const Function f = [](const Arrays& x) {
    const Array y = x[0] * x[1] + expand_dims(x[2], 1) * matrix_transpose(x[3]);
    return Arrays{y, sum(y * y, Axes{1}), sum(y + 1, Axes{0}), sum(y * 3), max(y, Axes{1})};
  };
  guarded([&] {
    const Function compiled =
        jit(f, {ShapeSpec{"m", "n"}, ShapeSpec{"n"}, ShapeSpec{"m"}, ShapeSpec{"n", "m"}});
    const DType dtype = GetParam();
    for (const std::int64_t m : {1, 2, 3, 8, 17}) {
      for (const std::int64_t n : either_side_of({2, 4, 8, 16, 1024})) {
        const Arrays args{sample({m, n}, dtype), sample({n}, dtype), sample({m}, dtype),
                          sample({n, m}, dtype)};
        ASSERT_TRUE(close(compiled(args), f(args), rounding(dtype)));
      }
    }
  });
}

TEST_P(Floats, GathersOfTheFirstAndLastRowsAndTheirGradients) {
  const Function f = value_and_grad([](const Arrays& x) { return sum(sin(take(x[0], x[1]))); });
  guarded([&] {
    const Function compiled = jit(f, {ShapeSpec{5, "n"}, ShapeSpec{"k"}});
    for (const std::int64_t n : either_side_of({2, 4, 8, 16})) {
      for (const Dims& rows : {Dims{}, Dims{4}, Dims{0, -1, 4}, Dims{4, 3, 2, 1, 0}}) {
        const Arrays args{sample({5, n}, GetParam()), index_array(rows)};
        ASSERT_TRUE(close(compiled(args), f(args), rounding(GetParam())));
      }
    }
  });
}

// The body reads a row of `xs`, and a table at an index that it computes.
TEST_P(Floats, ScansInEitherDirectionAndTheirGradients) {
  const auto step = [](const Array& carry, const Array& row, const Array& table) {
    return carry * row * 0.5 + take(table, where(sum(row) > row.shape(0), 0, 299));
  };
  for (const bool reverse : {false, true}) {
    const Function scanned = value_and_grad(
        [&](const Arrays& x) {
          const auto body = [&](const Arrays& carry, const Arrays& rows) {
            return Scanned{{step(carry[0], rows[0], x[2])}, carry};
          };
          const Scanned all = scan(body, {x[0]}, {x[1]}, {.reverse = reverse});
          return sum(all.carry[0]) + sum(all.ys[0]);
        },
        {0, 1, 2});
    const Function unrolled = value_and_grad(
        [&](const Arrays& x) {
          Arrays rows = unstack(x[1]);
          Array carry = x[0];
          Array total = sum(carry);
          for (std::size_t i = 0; i < rows.size(); ++i) {
            carry = step(carry, rows[reverse ? rows.size() - 1 - i : i], x[2]);
            total = total + sum(carry);
          }
          return total;
        },
        {0, 1, 2});
    guarded([&] {
      for (const std::int64_t width : {1, 5}) {
        const Function compiled = jit(scanned, {std::nullopt, ShapeSpec{"n", width}, std::nullopt});
        for (const std::int64_t steps : {1, 2, 9}) {
          const Arrays args{sample({width}, GetParam()), sample({steps, width}, GetParam()),
                            sample({300}, GetParam())};
          ASSERT_TRUE(close(compiled(args), unrolled(args), rounding(GetParam())));
        }
      }
    });
  }
}

}  // namespace
}  // namespace pullback::testing
