// The C++ face of the optimisers. Their numbers are tested from Python.
#include <gmock/gmock.h>

#include <cmath>

#include "pullback/ops/shape/create.h"
#include "pullback/optim/methods.h"

namespace pullback::optim {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Optimizer, FollowsItsScheduleUnlessAStepOverridesIt) {
  const auto halving = [](std::int64_t step) { return std::ldexp(1.0, -static_cast<int>(step)); };
  SGD sgd({zeros({2})}, {.lr = halving});
  const Arrays grads = {asarray({1, -2})};
  sgd.step(grads);
  sgd.step(grads, 10);
  sgd.step(grads);
  EXPECT_THAT(sgd.params()[0].to_vector(), ElementsAre(-11.25, 22.5));
}

TEST(Optimizer, AStateDictStaysAsItWasSaved) {
  Adam first({zeros({2})});
  first.step({asarray({1, -2})});
  const StateDict saved = first.state_dict();
  first.step({asarray({3, 4})});

  Adam second({ones({2})});
  second.load_state_dict(saved);
  second.step({asarray({3, 4})});
  EXPECT_EQ(second.params()[0].to_vector(), first.params()[0].to_vector());
  EXPECT_DOUBLE_EQ(saved.at("first_moment[0]").to_vector()[0], 0.1);
}

TEST(Optimizer, RefusesGradientsAndLabelsThatDoNotMatchItsParameters) {
  Adam adam({1.0, 2.0});
  EXPECT_THAT([&] { adam.step({1.0}); }, ThrowsMessage<ValueError>(HasSubstr("2 parameters")));
  EXPECT_THAT(([&] { adam.step({1.0, Array()}); }), ThrowsMessage<ValueError>(HasSubstr("[1]")));
  EXPECT_EQ(adam.steps(), 0);
  EXPECT_THROW(Adam({1.0, 2.0}, {}, {".a", ".a"}), ValueError);
}

}  // namespace
}  // namespace pullback::optim
