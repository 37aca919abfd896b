// The compiler's loads and stores at computed places, against plain evaluation. Each program runs
// with fixed sizes, at which short axes unroll, and with open ones, at which none does.
#include "bounds/guard_pages.h"
#include "pullback/pullback.h"
#include "samples.h"

namespace pullback::testing {
namespace {

// The last two are more than a tile, and enough for two threads.
const std::vector<Dims> shapes{{1, 1}, {3, 2}, {5, 7}, {17, 3}, {9, 17}, {1301, 5}, {2051, 19}};

// They reach both ends of an axis of `length`, from either side.
Array picks(std::int64_t count, std::int64_t length) {
  Dims indices;
  for (std::int64_t i = 0; i < count; ++i) {
    indices.push_back((i + 1) * 7919 % (2 * length) - length);
  }
  indices.front() = -length;
  indices.back() = length - 1;
  return index_array(indices);
}

// `f` takes a matrix, a row of it, and for each of its rows an index of a row and of a column.
void check(const ScalarFunction& f, std::int64_t most_rows = 10'000) {
  const Function both = value_and_grad(f, {0, 1});
  guarded([&] {
    const Function fixed = jit(both);
    const Function open =
        jit(both, {ShapeSpec{"m", "n"}, ShapeSpec{"n"}, ShapeSpec{"m"}, ShapeSpec{"m"}});
    for (const Dims& dims : shapes) {
      const std::int64_t m = std::min(dims[0], most_rows);
      const std::int64_t n = dims[1];
      Arrays args{sample({m, n}), sample({n}, DType::float64, 2), picks(m, m), picks(m, n)};
      const Arrays expected = both(args);
      ASSERT_TRUE(close(fixed(args), expected, 1e-10));
      ASSERT_TRUE(close(open(args), expected, 1e-10));
      args[0] = matrix_transpose(sample({n, m}));
      ASSERT_TRUE(close(open(args), both(args), 1e-10));
    }
  });
}

TEST(Nests, LookUpRowsAndElements) {
  check([](const Arrays& x) {
    return sum(sin(take(x[0], x[2]) * x[1])) + sum(index(x[0], {x[2], x[3]}) * take(x[1], x[3]));
  });
}

TEST(Nests, ScatterAndUpdate) {
  check([](const Arrays& x) {
    const Array added = at(x[0] * 0, {x[2]}).add(x[0] * x[1]);
    return sum(sin(added)) + sum(square(at(x[1] * 2, {x[3]}).add(mean(x[0], Axes{1}))));
  });
}

TEST(Nests, ShiftReverseAndJoin) {
  check([](const Arrays& x) {
    const Array rest = index(x[0], {Range{1, std::nullopt}});
    const Array joined = concat({sin(rest), expand_dims(x[1])});
    const Array back = index(x[0], {Range{{}, {}, -1}, Range{{}, {}, -1}});
    return sum(joined * back) + sum(square(index(ravel(back * 2), {Range{{}, {}, 3}})));
  });
}

// The margins are read under masks.
TEST(Nests, UpdateTheInsideOfAGrid) {
  const Function f = value_and_grad([](const Arrays& x) {
    const Range inside{1, -1};
    const Array across = index(x[0], {Range{2, {}}, Range{{}, -2}});
    const Array next =
        at(x[0], {inside, inside}).add(across * index(x[0], {Range{{}, -2}, Range{2, {}}}));
    return sum(sin(at(next, {Range{3, {}}}).set(index(next, {Range{{}, -3}}))));
  });
  guarded([&] {
    for (const DType dtype : {DType::float32, DType::float64}) {
      for (const Dims& dims : {Dims{67, 65}, Dims{5, 1025}, Dims{1025, 5}, Dims{256, 19}}) {
        const Arrays args{sample(dims, dtype)};
        ASSERT_TRUE(close(jit(f)(args), f(args), 100 * rounding(dtype)));
      }
    }
  });
}

TEST(Nests, ReduceAlongEachAxisAndMultiply) {
  check([](const Arrays& x) {
    const Array hidden = tanh(matmul(x[0], expand_dims(x[1], 1) * x[1]) / 20);
    return sum(logsumexp(hidden, Axes{1}) * matmul(x[0], x[1])) +
           sum(square(mean(hidden, Axes{0})));
  });
}

TEST(Nests, UpdateACarryInsideABranch) {
  const auto swept = [](const Arrays& x) {
    const auto step = [&](const Arrays& carry, const Arrays& rows) {
      const Function put = [&](const Arrays& own) {
        return Arrays{at(own[0], {rows[0]}).set(sin(take(own[0], rows[0] * 0) * x[1]))};
      };
      const Function keep = [](const Arrays& own) { return own; };
      return Scanned{cond(rows[1] != 0, put, keep, carry), {take(carry[0], rows[0])}};
    };
    const Scanned all = scan(step, {x[0]}, {x[2], x[3]});
    return sum(square(all.carry[0])) + sum(square(all.ys[0]));
  };
  check(swept, 33);
}

TEST(Nests, TouchNothingAtAnIndexOutOfRange) {
  const Function f = grad([](const Arrays& x) { return sum(sin(take(x[0], x[1]))); });
  guarded([&] {
    const Function compiled = jit(f);
    for (const std::int64_t bad : {-10L, 9L, 1L << 40}) {
      Dims rows(3000, 1);
      rows.back() = bad;
      EXPECT_THROW(compiled({sample({9, 5}), index_array(rows)}), Error);
    }
  });
}

}  // namespace
}  // namespace pullback::testing
