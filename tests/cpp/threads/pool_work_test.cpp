// Everything that the engine hands to its pool, at a size that makes several tasks. The results
// have the same bits on any number of threads.
#include <gmock/gmock.h>

#include "pullback/pullback.h"
#include "samples.h"

namespace pullback::testing {
namespace {

class PoolWork : public ::testing::Test {
 protected:
  void TearDown() override { set_num_threads(original_count_); }

  // The pool goes first, so that it is its tasks that fill the caches.
  static void expect_same_bits(const std::function<Arrays()>& work) {
    set_num_threads(4);
    const Arrays on_four = work();
    set_num_threads(1);
    EXPECT_TRUE(close(on_four, work()));
  }

 private:
  int original_count_ = num_threads();
};

TEST_F(PoolWork, ElementwiseLoopsKernelsSumsAndCopies) {
  const Array x = sample({401, 703});
  const Function fused = jit([](const Arrays& y) {
    const Array z = tanh(y[0]) * y[0];
    return Arrays{z, sum(z), sum(z, Axes{1})};
  });
  expect_same_bits([&] { return fused({x}); });
  expect_same_bits(
      [&] { return Arrays{x + x, exp(x), sum(x), sum(x, Axes{0}), ravel(matrix_transpose(x))}; });
}

TEST_F(PoolWork, SortsSearchesAndConvolutions) {
  const Array x = sample({40, 2000});
  const Array short_x = sample({50});
  expect_same_bits(
      [&] { return Arrays{sort(x), searchsorted(sort(short_x), x), convolve(ravel(x), short_x)}; });
}

TEST_F(PoolWork, GathersTheirGradientsAndOptimiserSteps) {
  const Array table = sample({100, 1500});
  const Array rows = sample({150}, DType::int64);
  expect_same_bits([&] {
    const Array gradient =
        grad([&](const Arrays& t) { return sum(square(take(t[0], rows))); })({table})[0];
    optim::Adam adam({table, table}, {.lazy = true});
    adam.step({gradient, table});
    return adam.params();
  });
}

TEST_F(PoolWork, BatchesOfMatrices) {
  for (const auto& [members, n] : {std::pair{2001, 4}, std::pair{41, 20}}) {
    const Array a = sample({members, n, n}) + n * eye(n);
    expect_same_bits([&] {
      const Array gram = matmul(a, matrix_transpose(a));
      return Arrays{linalg::cholesky(gram), linalg::solve(a, gram), linalg::det(a),
                    linalg::eigvalsh(gram), linalg::norm(a, {.axis = Axes{-1}})};
    });
  }
}

TEST_F(PoolWork, LargeMatrices) {
  const Array a = sample({300, 300}) + 300 * eye(300);
  expect_same_bits([&] {
    const Array gram = matmul(a, matrix_transpose(a));
    return Arrays{gram, linalg::cholesky(gram), linalg::solve(a, gram)};
  });
}

Function oscillator_gradients(ode::Method method) {
  return vmap(value_and_grad([method](const Arrays& k) {
    const auto f = [](const Array&, const Arrays& y, const Arrays& args) {
      return Arrays{y[1], -args[0] * maximum(y[0], 2 * y[0])};
    };
    const ode::Event slows{
        [](const Array&, const Arrays& y, const Arrays&) { return y[0] - 0.5; },
        [](const Array&, const Arrays& y, const Arrays&) { return Arrays{y[0], 0.9 * y[1]}; }, -1};
    const ode::Options options{.method = method, .events = {slows}};
    return sum(ode::solve(f, {1.0, 0.0}, asarray({0, 1, 3}), k, options).ys[0]);
  }));
}

TEST_F(PoolWork, EnsemblesWithSwitchesAndEvents) {
  for (const ode::Method method : {ode::Method::dopri5, ode::Method::rodas5p}) {
    expect_same_bits([&] { return oscillator_gradients(method)({sample({43})}); });
  }
}

// A callback keeps a function from being unrolled, so each member runs a plan.
TEST_F(PoolWork, EnsemblesThatRunPlans) {
  const Function ensemble = vmap([](const Arrays& y0) {
    const auto f = [](const Array&, const Arrays& y, const Arrays&) {
      return callback([](const Arrays& x) { return Arrays{-x[0]}; }, {y[0].type()}, y);
    };
    return ode::solve(f, y0, asarray({0, 1})).y_end;
  });
  expect_same_bits([&] { return ensemble({sample({12, 3})}); });
}

TEST_F(PoolWork, AnEnsembleNamesItsFirstFailure) {
  const Function ensemble = vmap([](const Arrays& y0) {
    const auto f = [](const Array&, const Arrays& y, const Arrays&) { return Arrays{y[0] * y[0]}; };
    return ode::solve(f, y0, asarray({0, 1})).y_end;
  });
  set_num_threads(4);
  EXPECT_THAT([&] { ensemble({where(arange(40) < 21, 0.5, 2.0)}); },
              ::testing::ThrowsMessage<SolveError>(::testing::HasSubstr("member 21")));
}

TEST_F(PoolWork, BatchesOfRoots) {
  const Function roots = vmap([](const Arrays& a) {
    return root([&](const Arrays& x) { return Arrays{x[0] * x[0] - a[0]}; }, {ones_like(a[0])});
  });
  expect_same_bits([&] { return roots({sample({2100})}); });
  expect_same_bits([&] { return roots({sample({8, 30})}); });
}

}  // namespace
}  // namespace pullback::testing
