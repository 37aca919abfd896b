// The array functions whose C++ form differs from Python's.
#include <gtest/gtest.h>

#include <vector>

#include "pullback/pullback.h"

namespace pullback {
namespace {

using Numbers = std::vector<double>;

TEST(Arrays, ReadsAndUpdatesThroughEveryKindOfIndex) {
  const Array x = asarray({1, 2, 3, 4, 5, 6}, Dims{2, 3});
  EXPECT_EQ(index(x, {Ellipsis{}, Range{.step = -2}}).to_vector(), (Numbers{3, 1, 6, 4}));
  EXPECT_EQ(index(x, {x > 4}).to_vector(), (Numbers{5, 6}));
  EXPECT_EQ(at(x, {0, Range{.start = 1}}).set(0).to_vector(), (Numbers{1, 0, 0, 4, 5, 6}));
  EXPECT_EQ(at(x, {-1, index_array({0, 0})}).add(2).to_vector(), (Numbers{1, 2, 3, 8, 5, 6}));
  EXPECT_THROW(static_cast<void>(at(x, {2}).set(0)), IndexError);
}

TEST(Arrays, TakesOptionsAsEnumerationsAndStructs) {
  const Array x = asarray({1, 2, 4});
  EXPECT_EQ(searchsorted(x, 2, Side::right).item(), 2);
  EXPECT_EQ(pad(x, 1, PadMode::reflect).to_vector(), (Numbers{2, 1, 2, 4, 2}));
  EXPECT_EQ(convolve(x, asarray({1, -1}), Overlap::valid).to_vector(), (Numbers{1, 2}));
  EXPECT_EQ(interp(asarray({0, 3}), x, x * x, {.left = -1}).to_vector(), (Numbers{-1, 10}));
  EXPECT_EQ(trapezoid(x, 2).item(), 9);
  EXPECT_EQ(split_at(x, {1})[1].to_vector(), (Numbers{2, 4}));
  EXPECT_EQ(unique_all(concat({x, 2})).counts.to_vector(), (Numbers{1, 2, 1}));
  EXPECT_EQ(einsum("i,j,j", {x, x, x}).to_vector(), (Numbers{21, 42, 84}));
  EXPECT_EQ(stddev(asarray({1, 5})).item(), 2);
}

}  // namespace
}  // namespace pullback
