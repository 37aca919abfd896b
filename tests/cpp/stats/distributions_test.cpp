// The C++ face of the distributions. Their numbers are tested from Python.
#include <gmock/gmock.h>

#include <cmath>

#include "pullback/ops/shape/create.h"
#include "pullback/stats/stats.h"

namespace pullback {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;

TEST(Distributions, AreMadeFromTheirParameters) {
  EXPECT_THAT(stats::expon(0, 2).logpdf(asarray({-1, 3})).to_vector(),
              ElementsAre(-HUGE_VAL, DoubleEq(-1.5 - std::log(2))));
  EXPECT_EQ(stats::norm(1, 2).cdf(1).item(), 0.5);
  EXPECT_NEAR(stats::binom(4, 0.5).pmf(2).item(), 0.375, 1e-14);
  EXPECT_EQ(stats::bernoulli(stats::Logits{-800}).logpmf(1).item(), -800);
  EXPECT_NEAR(stats::lkj_cholesky::pdf(eye(2)).item(), 0.5, 1e-14);
  EXPECT_TRUE(std::isnan(stats::gamma(-1).logpdf(1).item()));
}

}  // namespace
}  // namespace pullback
