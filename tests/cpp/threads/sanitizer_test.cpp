// ThreadSanitizer sees inside generated kernels.
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "pullback/codegen/kernel_cache.h"
#include "pullback/core/sanitizers.h"

namespace pullback::detail {
namespace {

// The threads take turns by a relaxed flag, which orders nothing.
void write_one_number_from_two_threads() {
  ScalarProgram program;
  program.store(program.add_port({}), 0, program.literal(DType::float64, 1));
  const Kernel kernel = compile_kernel(program, {});
  double shared = 0;
  void* const ports[] = {&shared};
  std::atomic<bool> written = false;
  std::thread first([&] {
    kernel.run(ports, 1);
    written.store(true, std::memory_order_relaxed);
  });
  while (!written.load(std::memory_order_relaxed)) {
    std::this_thread::yield();
  }
  kernel.run(ports, 1);
  first.join();
}

TEST(ThreadSanitizerDeathTest, ARaceBetweenKernelsIsCaught) {
  if (sanitizer != Sanitizer::thread) {
    GTEST_SKIP() << "This build is not for ThreadSanitizer.";
  }
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(write_one_number_from_two_threads(), "ThreadSanitizer: data race");
}

}  // namespace
}  // namespace pullback::detail
