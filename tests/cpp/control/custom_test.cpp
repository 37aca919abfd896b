// The C++ forms of custom rules, callbacks, Jacobians, roots and diagnosis.
#include <gmock/gmock.h>

#include <cmath>

#include "pullback/pullback.h"

namespace pullback {
namespace {

using ::testing::DoubleEq;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Array outside_exp(const Array& x) {
  const auto kernel = [](const Arrays& args) { return Arrays{std::exp(args[0].item())}; };
  return custom_vjp(
      "outside_exp", [=](const Arrays& args) { return callback(kernel, {args[0].type()}, args); },
      [](const Arrays& args) {
        const Array y = outside_exp(args[0]);
        return Saved{{y}, {y}};
      },
      [](const Arrays& residuals, const Arrays& cotangents) {
        return Arrays{residuals[0] * cotangents[0]};
      })({x})[0];
}

TEST(Custom, ARuleMayCallItsFunction) {
  const auto f = [](const Arrays& args) { return outside_exp(2 * args[0]); };
  EXPECT_THAT(jit(vmap(hessian(f)))({asarray({0, 1})})[0].to_vector(),
              ElementsAre(4, DoubleEq(4 * std::exp(2))));
  EXPECT_EQ(hvp(f, {0.0}, {3.0})[0].item(), 12);
}

TEST(Custom, AWrongRuleIsFound) {
  const Function f = custom_jvp(
      "twice", [](const Arrays& args) { return Arrays{2 * args[0]}; },
      [](const Arrays& /*primals*/, const Arrays& tangents) {
        return Arrays{asarray({2, 3}) * tangents[0]};
      });
  EXPECT_THAT([&] { check_grads(f, {ones({2})}); },
              ThrowsMessage<ValueError>(HasSubstr("args[0][1]")));
}

TEST(Jacobian, BlocksGoResultByResult) {
  const Function f = [](const Arrays& x) { return Arrays{x[0] * x[2], x[0] + 2 * x[2]}; };
  for (const auto jacobian : {jacfwd, jacrev}) {
    EXPECT_THAT(stack(jacobian(f, {2, 0})({3.0, 0, 5.0})).to_vector(), ElementsAre(3, 5, 2, 1));
  }
}

TEST(Root, IsDifferentiatedInWhatItCaptures) {
  const auto f = [](const Arrays& a) {
    const auto equation = [&](const Arrays& x) { return Arrays{x[0] * x[0] - a[0]}; };
    return root(equation, {1.0}, {.bracket = Bracket{{0}, {9}}})[0];
  };
  EXPECT_THAT(stack(value_and_grad(f)({4.0})).to_vector(), ElementsAre(2, 0.25));
  EXPECT_THROW(f({-4.0}), RootError);
}

TEST(DebugNans, NamesTheOperation) {
  const DebugNans debugging;
  const Function f = jit([](const Arrays& x) {
    const AtLine here;
    return Arrays{exp(log(x[0]))};
  });
  EXPECT_THAT([&] { f({-1.0}); }, ThrowsMessage<FloatingPointError>(HasSubstr(
                                      "`log` made a NaN from a negative number, at custom_test")));
}

}  // namespace
}  // namespace pullback
