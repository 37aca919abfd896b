#include "pullback/ode/solve.h"

#include <gtest/gtest.h>

#include <cmath>

#include "pullback/ode/steady_state.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/shape/create.h"
#include "pullback/transforms/derivatives.h"

namespace pullback {
namespace {

Arrays decay(const Array& /*t*/, const Arrays& y, const Arrays& args) { return {-args[0] * y[0]}; }

TEST(OdeSolve, DifferentiatesTheTimeOfAStop) {
  const ode::Event halved{[](const Array&, const Arrays& y, const Arrays&) { return y[0] - 0.5; }};
  const auto half_life = [&](const Arrays& args) {
    return ode::solve(decay, {1.0}, asarray({0, 9}), args, {.events = {halved}}).t_end;
  };
  const Arrays result = value_and_grad(half_life)({2.0});
  EXPECT_NEAR(result[0].item(), std::log(2) / 2, 1e-6);
  EXPECT_NEAR(result[1].item(), -std::log(2) / 4, 1e-6);
}

TEST(OdeSolve, DifferentiatesTheTimesOfDoses) {
  const auto level = [](const Arrays& args) {
    const auto dose = [](const Array&, const Arrays& y, const Arrays&, const Array& index) {
      return Arrays{y[0] + index + 1.0};
    };
    const ode::Options options{.method = ode::Method::rodas5p,
                               .events = {ode::Event::at(args[0], dose)}};
    return ode::solve(decay, {0.0}, asarray({0, 3}), {1.0}, options).y_end[0];
  };
  const std::vector<double> gradient = grad(level)({asarray({1, 2})})[0].to_vector();
  EXPECT_NEAR(gradient[0], std::exp(-2), 1e-5);
  EXPECT_NEAR(gradient[1], 2 * std::exp(-1), 1e-5);
}

TEST(OdeSolve, DifferentiatesThroughAnAlgebraicEquation) {
  const auto field = [](const Array&, const Arrays& y, const Arrays& args) {
    return Arrays{-y[1], args[0] * y[0] - y[1]};
  };
  const auto left = [&](const Arrays& args) {
    const ode::Options options{.mass = asarray({1.0, 0.0})};
    return ode::solve(field, {1.0, args[0]}, asarray({0, 1}), args, options).y_end[0];
  };
  const Arrays result = value_and_grad(left)({2.0});
  EXPECT_NEAR(result[0].item(), std::exp(-2), 1e-5);
  EXPECT_NEAR(result[1].item(), -std::exp(-2), 1e-5);
}

TEST(OdeSolve, DifferentiatesASteadyStateThatKeepsItsTotal) {
  const auto exchange = [](const Array&, const Arrays& y, const Arrays& args) {
    const Array flow = args[0] * y[0] - y[1];
    return Arrays{-flow, flow};
  };
  const auto share = [&](const Arrays& args) {
    return ode::steady_state(exchange, {1.0, 0.0}, args)[0];
  };
  const Arrays result = value_and_grad(share)({3.0});
  EXPECT_NEAR(result[0].item(), 1.0 / 4, 1e-6);
  EXPECT_NEAR(result[1].item(), -1.0 / 16, 1e-6);
}

TEST(OdeSolve, RaisesOrReportsAFailure) {
  ode::Options options{.max_steps = 2};
  const auto solved = [&] { return ode::solve(decay, {1.0}, asarray({0, 9}), {1.0}, options); };
  EXPECT_THROW(solved(), SolveError);
  options.on_failure = ode::OnFailure::status;
  EXPECT_EQ(solved().status.item<int>(), static_cast<int>(ode::Status::max_steps));
  options.events.emplace_back();
  EXPECT_THROW(solved(), ValueError);
}

}  // namespace
}  // namespace pullback
