// The C++ face of random numbers and networks. Their numbers are tested from Python.
#include <gmock/gmock.h>

#include <cmath>

#include "pullback/nn/activations.h"
#include "pullback/nn/layers.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/create.h"
#include "pullback/random/random.h"

namespace pullback {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::UnorderedElementsAre;

TEST(Random, DrawsFromAKey) {
  const Array key = random::key(0);
  // Random123's first known answer for Threefry-2x32.
  EXPECT_EQ(random::bits(key).item<std::int64_t>(), 0x6B20015999BA4EFE);
  EXPECT_EQ(random::uniform(key).item(), std::ldexp(0x6B20015999BA4EFE >> 11, -53));
  EXPECT_THAT(random::permutation(take(random::split(key), 1), 3).to_vector(),
              UnorderedElementsAre(0, 1, 2));
  EXPECT_THROW(random::normal(0, {3}), TypeError);
}

TEST(Network, TakesWeightsAndBiasesInTurn) {
  const Arrays params = {eye(2), asarray({0, -5}), ones({2, 1}), asarray({10})};
  const Array x = asarray({1, 2});
  EXPECT_THAT(nn::mlp(params, x, nn::relu).to_vector(), ElementsAre(11));
  EXPECT_THAT(nn::mlp(params, x).item(), DoubleEq(10 + std::tanh(1) + std::tanh(-3)));
  EXPECT_EQ(nn::mlp(nn::mlp_init(random::key(1), {2, 5, 3}), x).shape(), Shape{3});
  EXPECT_THROW(nn::mlp({eye(2)}, x), ValueError);
}

}  // namespace
}  // namespace pullback
