// The C++ face of branches and loops. Their rules are tested from Python.
#include <gmock/gmock.h>

#include "pullback/control/branch/cond.h"
#include "pullback/control/checkpoint.h"
#include "pullback/control/loop/loops.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/create.h"
#include "pullback/runtime/jit.h"

namespace pullback {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(ControlFlow, DifferentiatesABranchInALoopOfUnknownLength) {
  const auto f = [](const Arrays& x) {
    const Function times = [&](const Arrays& y) { return Arrays{y[0] * x[0]}; };
    const Function plus = [](const Arrays& y) { return Arrays{y[0] + 4}; };
    const Function body = [&](const Arrays& y) { return cond(y[0] < 3, times, plus, y); };
    return while_loop([](const Arrays& y) { return y[0] < 10; }, checkpoint(body), {1})[0];
  };
  EXPECT_THAT(jit(grad(f))({1.5})[0].item(), 3 * 1.5 * 1.5);  // Of x^3 + 8.
}

TEST(ControlFlow, ScansBackwardsAndCounts) {
  const auto add_row = [](const Arrays& carry, const Arrays& rows) {
    return Scanned{{carry[0] + rows[0]}, carry};
  };
  const Scanned sums = scan(add_row, {0}, {asarray({1, 2, 4})}, {.reverse = true});
  EXPECT_EQ(sums.carry[0].item(), 7);
  EXPECT_THAT(sums.ys[0].to_vector(), ElementsAre(6, 4, 0));
  const auto times_i = [](const Array& i, const Arrays& carry) { return Arrays{carry[0] * i}; };
  EXPECT_EQ(fori_loop(2, 6, times_i, {1})[0].item(), 120);
}

TEST(ControlFlow, RefusesAnotherNumberOfArrays) {
  const Function same = [](const Arrays& x) { return x; };
  const Function none = [](const Arrays& /*x*/) { return Arrays(); };
  EXPECT_THAT([&] { cond(true, same, none, {1.0}); },
              ThrowsMessage<ValueError>(HasSubstr("the second function returns 0")));
  EXPECT_THAT([&] { while_loop([](const Arrays& y) { return y[0] < 1; }, none, {0.0}); },
              ThrowsMessage<ValueError>(HasSubstr("the body takes a carry of 1")));
}

}  // namespace
}  // namespace pullback
