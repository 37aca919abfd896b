// Several of the user's threads at once, on arrays, functions and optimisers that they share.
#include <latch>
#include <thread>

#include "pullback/pullback.h"
#include "samples.h"

namespace pullback::testing {
namespace {

constexpr int threads = 4;

// Starts `work(0)`, `work(1)` and so on together, each on a thread of its own.
void together(const std::function<void(int)>& work) {
  std::latch ready(threads);
  std::vector<std::thread> running;
  running.reserve(threads);
  for (int thread = 0; thread < threads; ++thread) {
    running.emplace_back([&, thread] {
      ready.arrive_and_wait();
      EXPECT_NO_THROW(work(thread));
    });
  }
  for (std::thread& each : running) {
    each.join();
  }
}

Array waves(const Arrays& x) { return sum(sin(x[0] * x[0])); }
Array waves_gradient(const Array& x) { return 2 * x * cos(x * x); }

TEST(Together, DifferentiateAtOneArrayAndFreeIt) {
  Arrays copies(threads, sample({3000}));
  together([&](int thread) {
    const Array x = std::move(copies[thread]);
    for (int round = 0; round < 5; ++round) {
      EXPECT_TRUE(close(grad(waves)({x}), {waves_gradient(x)}, 1e-13));
    }
  });
}

TEST(Together, TraceCompileAndCallOneFunction) {
  const Function fixed = jit(grad(waves));
  const Function open = jit(grad(waves), {ShapeSpec{"n"}});
  together([&](int thread) {
    for (int round = 0; round < 6; ++round) {
      const Array x = sample({1 + (thread + round) % 5});
      const Array expected = waves_gradient(x);
      EXPECT_TRUE(close({fixed({x})[0], open({x})[0]}, {expected, expected}, 1e-13));
    }
  });
}

TEST(Together, CompileFunctionsOfTheirOwn) {
  together([](int thread) {
    const Array x = sample({9});
    for (const int power : {2, 3 + thread}) {
      const auto f = [power](const Arrays& y) { return sum(pow(y[0], power)); };
      EXPECT_TRUE(close(jit(grad(f))({x}), {power * pow(x, power - 1)}, 1e-13));
    }
  });
}

// A compiled function keeps its compiled derivatives and batches.
TEST(Together, TransformOneCompiledFunction) {
  const Function inner = jit([](const Arrays& x) { return Arrays{waves(x)}; });
  const Array x = sample({3, 5});
  together([&](int) {
    const Function gradient = grad([&](const Arrays& y) { return inner(y)[0]; });
    const Array expected = waves_gradient(x);
    EXPECT_TRUE(close({gradient({x})[0], vmap(gradient)({x})[0], jvp(inner, {x}, {x}).tangents[0]},
                      {expected, expected, sum(expected * x)}, 1e-13));
  });
}

TEST(Together, WalkOneTapeBack) {
  const Array x = sample({20});
  const Vjp recorded = vjp([](const Arrays& y) { return Arrays{waves(y)}; }, {x});
  together([&](int thread) {
    for (int round = 0; round < 5; ++round) {
      EXPECT_TRUE(close(recorded.back({1.0 * thread}), {thread * waves_gradient(x)}, 1e-13));
    }
  });
}

TEST(Together, RunOneLoopAndOneRoot) {
  const Function slope = jit(grad([](const Arrays& a) {
    const auto times_a = [&](const Array&, const Arrays& y) { return Arrays{y[0] * a[0]}; };
    const Array fourth_power = fori_loop(0, 4, times_a, {1.0})[0];
    return root([&](const Arrays& x) { return Arrays{x[0] * x[0] - fourth_power}; }, {1.0})[0];
  }));
  together(
      [&](int thread) { EXPECT_NEAR(slope({1.0 + thread})[0].item(), 2 + 2 * thread, 1e-12); });
}

// The kernels of a solve are compiled as its runs first need them.
TEST(Together, SolveOneEquation) {
  const Function slope = grad([](const Arrays& k) {
    const auto f = [](const Array& t, const Arrays& y, const Arrays& args) {
      return Arrays{where(t < 1, -args[0] * y[0], 0.0)};
    };
    return ode::solve(f, {1.0}, asarray({0, 2}), k).y_end[0];
  });
  const Function ensemble = jit(vmap(slope), {ShapeSpec{"members"}});
  together([&](int thread) {
    const Array k = sample({1 + 5 * thread});
    EXPECT_TRUE(close(ensemble({k}), {-exp(-k)}, 1e-5));
    EXPECT_NEAR(slope({1.0})[0].item(), -std::exp(-1), 1e-5);
  });
}

TEST(Together, FactorOneMatrix) {
  const Array a = sample({40, 40}) + 40 * eye(40);
  together([&](int thread) {
    const Array x = sample({40, 3}, DType::float64, thread + 1);
    EXPECT_TRUE(close({linalg::solve(a, matmul(a, x))}, {x}, 1e-13));
  });
}

// Blocks of this size are kept for reuse, and so pass from thread to thread.
TEST(Together, ReuseLargeBlocksOfMemory) {
  together([](int thread) {
    for (int round = 0; round < 10; ++round) {
      EXPECT_EQ(sum(arange(20'000) + thread).item(), 20'000.0 * (19'999.0 / 2 + thread));
    }
  });
}

// A step works in place once the last reader has let go.
TEST(Together, StepAndReadOneOptimiser) {
  constexpr int steps = 200;
  optim::SGD sgd({zeros({8})}, {.lr = 1.0});
  together([&](int) {
    for (int step = 0; step < steps; ++step) {
      sgd.step({-ones({8})});
      const std::vector<double> seen = sgd.params()[0].to_vector();
      EXPECT_EQ(seen, std::vector<double>(8, seen[0]));
    }
  });
  EXPECT_EQ(sgd.params()[0].to_vector(), std::vector<double>(8, threads * steps));
}

TEST(Together, FailWithoutDisturbingEachOther) {
  const Function pick = jit([](const Arrays& x) { return Arrays{take(x[0], x[1]) * 2}; });
  const Array table = asarray({0, 1});
  together([&](int thread) {
    for (int round = 0; round < 10; ++round) {
      EXPECT_THROW(pick({table, 2 + thread}), IndexError);
      EXPECT_EQ(pick({table, 1})[0].item(), 2);
    }
  });
}

}  // namespace
}  // namespace pullback::testing
