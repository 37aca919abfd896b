#include "pullback/core/float_mode.h"

#include <gtest/gtest.h>

#include <atomic>
#include <bit>
#include <limits>
#include <thread>

#include "pullback/core/thread_pool.h"
#include "pullback/pullback.h"

namespace pullback::detail {
namespace {

bool keeps_subnormals() {
  const volatile double least = std::numeric_limits<double>::denorm_min();
  const volatile double twice = least + least;
  return std::bit_cast<std::uint64_t>(double{twice}) == 2;
}

bool is_standard() { return keeps_subnormals() && std::fegetround() == FE_TONEAREST; }

// Runs a test as a host would that flushes to zero and rounds upwards.
class FloatMode : public testing::Test {
 protected:
  void SetUp() override {
    std::fesetround(FE_UPWARD);
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040U);
    ASSERT_FALSE(keeps_subnormals());
#endif
  }
  void TearDown() override {
    std::fesetenv(FE_DFL_ENV);
    set_num_threads(original_count_);
  }

 private:
  int original_count_ = num_threads();
};

TEST_F(FloatMode, AScopeIsStandardAndGivesTheHostsModeBack) {
  const bool kept_before = keeps_subnormals();
  {
    const StandardFloatMode outer;
    {
      const StandardFloatMode inner;
    }
    EXPECT_TRUE(is_standard());
  }
  EXPECT_EQ(keeps_subnormals(), kept_before);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
}

TEST_F(FloatMode, EveryTaskIsStandardWhoeverStartedThePool) {
  for (const int threads : {5, 3, 1}) {
    set_num_threads(threads);
    std::atomic<int> started = 0;
    std::atomic<int> standard = 0;
    parallel_for(threads, [&](std::int64_t) {
      standard += is_standard() ? 1 : 0;
      for (++started; started < threads;) {  // So each task has a thread of its own.
        std::this_thread::yield();
      }
    });
    EXPECT_EQ(standard, threads);
    parallel_ranges(1, 1, [](std::int64_t, std::int64_t) { EXPECT_TRUE(is_standard()); });
    EXPECT_EQ(std::fegetround(), FE_UPWARD);
  }
}

TEST_F(FloatMode, OperationsAndCompiledCallsAreStandard) {
  const Function third = [](const Arrays& x) { return Arrays{x[0] / 3}; };
  // A third of 7 of the least steps is nearest to 2 of them.
  const Array x = std::bit_cast<double>(std::uint64_t{7});
  for (const Function& f : {third, jit(third)}) {
    EXPECT_EQ(std::bit_cast<std::uint64_t>(f({x})[0].item()), 2);
  }
}

}  // namespace
}  // namespace pullback::detail
