#include "pullback/core/recycling.h"

#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <thread>
#include <vector>

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace pullback::detail {
namespace {

using Object = std::array<std::int64_t, 32>;
using Objects = std::vector<std::shared_ptr<Object>>;

// 8 MiB, each object numbered.
Objects many_objects() {
  Objects objects(32'768);
  for (std::int64_t i = 0; i < std::ssize(objects); ++i) {
    objects[i] = make_recycled<Object>();
    objects[i]->fill(i);
  }
  return objects;
}

TEST(Recycling, ObjectsMayBeFreedOnAnotherThreadAndOutliveTheirOwn) {
  Objects given = many_objects();
  Objects made;
  std::thread([&] {
    given.clear();
    made = many_objects();
  }).join();
  given = many_objects();
  for (std::int64_t i = 0; i < std::ssize(made); ++i) {
    ASSERT_EQ(made[i]->front(), i);
    ASSERT_EQ(made[i]->back(), i);
    ASSERT_NE(made[i], given[i]);
  }
}

#ifdef __GLIBC__
class RecyclingMemory : public testing::Test {
 protected:
  void SetUp() override {
    if (allocates_exactly || sanitizer != Sanitizer::none) {
      GTEST_SKIP() << "malloc is replaced.";
    }
  }

  [[nodiscard]] double mebibytes_gained() const { return (bytes_in_use() - before_) / (1 << 20); }

 private:
  static double bytes_in_use() { return static_cast<double>(mallinfo2().uordblks); }

  double before_ = bytes_in_use();
};

TEST_F(RecyclingMemory, AThreadKeepsABoundedAmount) {
  std::thread([this] {
    many_objects();
    EXPECT_GT(mebibytes_gained(), 0.5);
    EXPECT_LT(mebibytes_gained(), 2);
  }).join();
}

TEST_F(RecyclingMemory, AThreadThatEndsKeepsNothing) {
  for (int i = 0; i < 8; ++i) {
    std::thread([] {
      thread_local Objects freed_last;  // Made before the thread's list, so destroyed after it.
      freed_last = many_objects();
      many_objects();
    }).join();
  }
  EXPECT_LT(mebibytes_gained(), 0.5);
}
#endif

}  // namespace
}  // namespace pullback::detail
