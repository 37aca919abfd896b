// The passes treat a user's operation by what it states, whatever its name.
#include <gmock/gmock.h>

#include "pullback/ops/elementwise_rule.h"
#include "pullback/pullback.h"

namespace pullback::elementwise {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

struct Triple {
  static constexpr auto name = "triple";
  static constexpr auto smoothness = Smoothness::smooth;
  static constexpr auto domain = Domain::floats;
  template <class T>
  static T value(T x) {
    return 3 * x;
  }
  static Array partial(const Array& /*x*/, const Array& /*y*/) { return 3; }
};

struct LinearTriple : Triple {
  static constexpr auto name = "linear_triple";
  static constexpr Algebra algebra{.linearity = Linearity::additive};
};

template <class Rule>
double slope_by_a_rule_that_applies() {
  const Function f = custom_jvp(
      "f", [](const Arrays& args) { return Arrays{3 * args[0]}; },
      [](const Arrays& /*primals*/, const Arrays& tangents) {
        return Arrays{apply_rule<Rule>({tangents[0]})};
      });
  return grad([&](const Arrays& args) { return f(args)[0]; })({1.0})[0].item();
}

TEST(Algebra, ARuleMayApplyWhatStatesThatItIsLinear) {
  EXPECT_EQ(slope_by_a_rule_that_applies<LinearTriple>(), 3);
  EXPECT_THAT(slope_by_a_rule_that_applies<Triple>,
              ThrowsMessage<TraceError>(HasSubstr("it applies `triple` to a derivative")));
}

struct Stairs {
  static constexpr auto name = "stairs";
  static constexpr auto smoothness = Smoothness::jumping;
  static constexpr auto domain = Domain::floats;
  static constexpr bool flat = true;
  template <class T>
  static T value(T x) {
    return floor(x);
  }
};

struct StatedStairs : Stairs {
  static constexpr auto name = "stated_stairs";
  static constexpr Algebra algebra{.pieces = Pieces::whole_number, .rounding = Rounding::down};
};

// For y' = floor(t + p) and p in (0, 1), y(2) = 1 + 2 p: all of the slope comes from the jumps.
template <class Rule>
Arrays climbed(double p) {
  const auto slope = [](const Array& t, const Arrays& /*y*/, const Arrays& args) {
    return Arrays{apply_rule<Rule>({t + args[0]})};
  };
  return value_and_grad([&](const Arrays& args) {
    return ode::solve(slope, {0.0}, asarray({0, 2}), args).y_end[0];
  })({p});
}

TEST(Algebra, ASolveLocatesTheJumpsOfWhatStatesItsPieces) {
  const Arrays result = climbed<StatedStairs>(0.25);
  EXPECT_NEAR(result[0].item(), 1.5, 1e-9);
  EXPECT_NEAR(result[1].item(), 2, 1e-9);
  EXPECT_THAT([] { climbed<Stairs>(0.25); },
              ThrowsMessage<ValueError>(HasSubstr("the jumps of `stairs`")));
}

}  // namespace
}  // namespace pullback::elementwise
