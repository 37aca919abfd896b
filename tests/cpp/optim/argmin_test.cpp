#include "pullback/optim/argmin.h"

#include <gtest/gtest.h>

#include <cmath>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/shape/create.h"
#include "pullback/transforms/vmap.h"

namespace pullback {
namespace {

// exp(x) - a x is least at log a.
Array logarithm(const Array& a, bool raises = true) {
  return optim::argmin([&](const Arrays& x) { return exp(x[0]) - a * x[0]; }, {8.0}, {raises})[0];
}

TEST(Argmin, IsDifferentiatedInWhatItCaptures) {
  const Arrays results = value_and_grad([](const Arrays& a) { return logarithm(a[0]); })({4.0});
  EXPECT_NEAR(results[0].item(), std::log(4.0), 1e-15);
  EXPECT_NEAR(results[1].item(), 0.25, 1e-15);
}

TEST(Argmin, RaisesOrGivesNanWithoutAMinimum) {
  EXPECT_THROW(logarithm(-1.0), RootError);
  const auto quiet = [](const Arrays& a) { return Arrays{logarithm(a[0], false)}; };
  const std::vector<double> x = vmap(quiet)({asarray({-1, 2})})[0].to_vector();
  EXPECT_TRUE(std::isnan(x[0]));
  EXPECT_NEAR(x[1], std::log(2.0), 1e-15);
}

}  // namespace
}  // namespace pullback
