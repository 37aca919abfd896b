// The C++ face of printing, `switch_` and a traced training loop.
#include <gmock/gmock.h>

#include <complex>

#include "pullback/control/branch/cond.h"
#include "pullback/control/loop/loops.h"
#include "pullback/control/print.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/create.h"
#include "pullback/optim/methods.h"
#include "pullback/optim/schedules.h"
#include "pullback/runtime/jit.h"

namespace pullback {
namespace {

TEST(Print, WritesEachTimeACompiledFunctionRuns) {
  const Function f = jit([](const Arrays& x) {
    debug::print("{{{}}} {:.1f} {}", {x[0], asarray({1, 2}), std::complex<double>(1, -2)});
    return x;
  });
  testing::internal::CaptureStdout();
  f({1});
  f({2});
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "{1} [1.0, 2.0] 1-2j\n{2} [1.0, 2.0] 1-2j\n");
}

TEST(Print, RefusesAFormatThatDoesNotFit) {
  for (const char* format : {"", "{} {}", "{", "}", "{:s}", "{:.f}", "{0}", "{:100f}"}) {
    EXPECT_THROW(debug::print(format, {1.0}), ValueError) << format;
  }
}

TEST(Switch, TakesTheBranchOfItsIndex) {
  const auto times = [](double k) { return [k](const Arrays& x) { return Arrays{k * x[0]}; }; };
  const Function f =
      jit([&](const Arrays& x) { return switch_(x[0], {times(1), times(2), times(3)}, {x[1]}); });
  EXPECT_EQ(f({2, 1.5})[0].item(), 4.5);
  EXPECT_THROW(f({3, 1.5}), IndexError);
}

TEST(Optimizer, IsCarriedByALoop) {
  optim::Adam adam({asarray({1, -2})}, {.lr = optim::cosine_decay(0.1, 5)});
  const auto body = [&](const Array& /*i*/, const Arrays& state) {
    const optim::Optimizer now = adam.with_state(state);
    return now.updated(now.params()).state();
  };
  const optim::Optimizer trained = adam.with_state(fori_loop(0, 4, body, adam.state()));
  while (adam.steps() < trained.steps()) {
    adam.step(adam.params());
  }
  EXPECT_EQ(adam.steps(), 4);
  EXPECT_THAT(trained.params()[0].to_vector(),
              testing::Pointwise(testing::DoubleNear(1e-14), adam.params()[0].to_vector()));
}

}  // namespace
}  // namespace pullback
