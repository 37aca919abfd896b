// The C++ face of the sampler, on threads. Its statistics are tested from Python.
#include "pullback/infer/sample.h"

#include <gmock/gmock.h>

#include "pullback/core/thread_pool.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/elementwise/math.h"
#include "pullback/ops/reduce/reduce.h"
#include "pullback/ops/shape/create.h"

namespace pullback::infer {
namespace {

using testing::DoubleNear;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;

// Gamma(3), and Dirichlet(4, 2, 9).
Samples draw(int threads) {
  const auto log_density = [](const Arrays& p) {
    return 2 * log(p[0]) - p[0] + sum(asarray({3, 1, 8}) * log(p[1]));
  };
  const int before = num_threads();
  set_num_threads(threads);
  Samples samples = sample(log_density,
                           {{.starts = {1.0}, .box = {.lower = 0.0}},
                            {.starts = {asarray({0.2, 0.3, 0.5})}, .form = Form::simplex}},
                           {.tune = 200, .draws = 400, .seed = 1});
  set_num_threads(before);
  return samples;
}

TEST(Sample, HasTheMeansOfItsPosteriorOnAnyThreads) {
  const Samples samples = draw(3);
  EXPECT_TRUE(samples.ok) << samples.message;
  EXPECT_NEAR(mean(samples.draws[0]).item(), 3, 0.25);
  EXPECT_THAT(mean(samples.draws[1], Axes{0, 1}).to_vector(),
              Pointwise(DoubleNear(0.02), {4.0 / 15, 2.0 / 15, 9.0 / 15}));
  EXPECT_EQ(samples.draws[0].to_vector(), draw(1).draws[0].to_vector());
}

TEST(Sample, RefusesAStartOutsideItsSupportAndAnImproperPosterior) {
  const auto flat = [](const Arrays& p) { return 0 * sum(p[0]); };
  const Parameter weights{.starts = {asarray({0.5, 0.7})}, .form = Form::simplex, .name = "w"};
  EXPECT_THAT([&] { sample(flat, {weights}); },
              ThrowsMessage<ValueError>(HasSubstr("w must start")));
  EXPECT_THAT([&] { sample(flat, {{.starts = {1.0}}}); },
              ThrowsMessage<ValueError>(HasSubstr("improper")));
}

}  // namespace
}  // namespace pullback::infer
