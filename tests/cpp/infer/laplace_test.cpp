#include "pullback/infer/laplace.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"
#include "pullback/transforms/derivatives.h"

namespace pullback {
namespace {

// The integral of exp(a u - exp(u)) is Gamma(a), for which the approximation is Stirling's.
TEST(Laplace, GivesStirlingsFormula) {
  const infer::Marginal marginal = infer::laplace(
      [](const Arrays& a, const Arrays& u) { return sum(exp(u[0]) - a[0] * u[0]); }, {zeros({20})});
  const Arrays results = value_and_grad(marginal)({4.0});
  const double stirling = 3.5 * std::log(4.0) - 4 + std::log(2 * std::numbers::pi) / 2;
  EXPECT_NEAR(results[0].item(), -20 * stirling, 1e-12);
  EXPECT_NEAR(results[1].item(), -20 * (std::log(4.0) - 0.125), 1e-12);
  EXPECT_NEAR(marginal.modes({4.0})[0].to_vector()[7], std::log(4.0), 1e-15);
  EXPECT_NEAR(marginal.std({4.0})[0].to_vector()[7], 0.5, 1e-15);
}

}  // namespace
}  // namespace pullback
