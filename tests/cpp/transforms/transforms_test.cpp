// The transformations as a C++ program calls them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "pullback/pullback.h"

namespace {

namespace pb = pullback;
using pb::Array;
using pb::Arrays;
using testing::AllOf;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using testing::ThrowsMessage;

TEST(Derivatives, NestInBothModes) {
  const auto f = [](const Arrays& x) { return x[0] * pb::sin(x[0]); };
  const pb::Jvp second = pb::jvp(pb::grad(f), {0.5}, {1.0});
  EXPECT_NEAR(second.outputs[0].item(), std::sin(0.5) + 0.5 * std::cos(0.5), 1e-15);
  EXPECT_NEAR(second.tangents[0].item(), 2 * std::cos(0.5) - 0.5 * std::sin(0.5), 1e-15);
}

TEST(Derivatives, FollowArgnums) {
  const auto f = [](const Arrays& x) { return x[0] * pb::pow(x[2], x[1]); };
  const Arrays results = pb::value_and_grad(f, {2, 0})({2.0, 3, 5.0});
  EXPECT_EQ(results[0].item(), 250);
  EXPECT_EQ(results[1].item(), 150);
  EXPECT_EQ(results[2].item(), 125);
  EXPECT_THROW(pb::grad(f, {1})({2.0, 3, 5.0}), pb::TraceError);
  EXPECT_THROW(pb::grad(f, {3})({2.0, 3, 5.0}), pb::ValueError);
}

TEST(Derivatives, AreNeverDroppedSilently) {
  const auto f = [](const Arrays& x) { return x[0] * x[0].item(); };
  EXPECT_THAT([&] { pb::grad(f)({1.0}); }, ThrowsMessage<pb::TraceError>(HasSubstr("drop")));
}

TEST(Vmap, MapsSomeArgumentsAndSharesOthers) {
  const auto f = [](const Arrays& x) { return pb::square(pb::matmul(x[0], x[1])); };
  const Arrays slopes = pb::vmap(pb::grad(f), {std::nullopt, 0})(
      {pb::asarray({1, 1}), pb::asarray({1, 2, 3, 4}, pb::Dims{2, 2})});
  EXPECT_THAT(slopes[0].to_vector(), ElementsAre(6, 12, 42, 56));
}

TEST(Jit, TracesOnceForEverySize) {
  int traces = 0;
  const auto mean_exp = [&traces](const Arrays& x) {
    ++traces;
    return pb::sum(pb::exp(x[0])) / x[0].shape(0);
  };
  const pb::Function gradient = pb::jit(pb::grad(mean_exp), {pb::ShapeSpec{"n"}});
  for (const int n : {3, 0, 1, 5000}) {
    EXPECT_THAT(gradient({pb::ones({n})})[0].to_vector(),
                Pointwise(DoubleNear(1e-15), std::vector<double>(n, std::exp(1.0) / n)));
  }
  EXPECT_EQ(traces, 1);
}

TEST(Jit, ErrorsNameTheLineThatWasTraced) {
  int line = 0;
  const pb::Function pick = pb::jit([&line](const Arrays& x) {
    const pb::AtLine here;
    line = __LINE__ - 1;
    return Arrays{pb::take(x[0], x[1])};
  });
  pick({pb::ones({3}), pb::index_array({0})});
  EXPECT_THAT([&] { pick({pb::ones({3}), pb::index_array({3})}); },
              ThrowsMessage<pb::IndexError>(
                  AllOf(HasSubstr("index 3"), HasSubstr(pb::text("transforms_test.cpp:", line)))));
}

TEST(Sparse, GatheredRowsAreAllThatIsStored) {
  const auto loss = [](const Arrays& x) {
    return pb::sum(pb::take(pb::square(x[0]), pb::index_array({7, -1, 7})));
  };
  const pb::sparse::Strict strict;
  // A table far too large to store, unless its one repeated element is all that is read.
  const Array table = pb::ones({std::int64_t{1} << 40, 2});
  const Array gradient = pb::jit(pb::grad(loss))({table})[0];
  const pb::sparse::Slices stored = pb::sparse::slices(gradient).value_or(pb::sparse::Slices{});
  EXPECT_THAT(stored.indices.to_vector(), ElementsAre(7, std::ldexp(1, 40) - 1));
  EXPECT_THAT(stored.values.to_vector(), ElementsAre(4, 4, 2, 2));
  EXPECT_THROW(gradient + 1, pb::DenseError);
}

TEST(Array, AnUndefinedOneRaises) { EXPECT_THROW(Array() + 1, pb::ValueError); }

}  // namespace
