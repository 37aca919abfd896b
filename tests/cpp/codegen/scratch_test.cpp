// Kernels whose frames are too large for the stack.
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <numeric>

#include "pullback/codegen/kernel_cache.h"
#include "pullback/core/error.h"
#include "pullback/core/sanitizers.h"
#include "pullback/ir/scalar.h"

namespace pullback::detail {
namespace {

constexpr int lanes = 16;
// At 16 lanes, a loop's state of this many numbers takes more than 64 KiB.
constexpr int large = 600;

using Add = std::function<Scalar(ScalarProgram&, Scalar)>;

// Of a state of `size` numbers, the first starts at x and the last at x + size - 1. Each turn adds
// to both what `step` adds to the first. The result is the last.
Scalar looped(ScalarProgram& program, Scalar x, int size, int turns, const Add& step) {
  const auto body = std::make_shared<ScalarProgram>();
  const int port = body->add_port({DType::float64, size + 1});
  body->store(port, 0, body->load(port, 0) - 1);
  const Scalar amount = step(*body, body->load(port, 1)) - body->load(port, 1);
  std::vector<Scalar> state{program.literal(DType::float64, turns)};
  for (int i = 1; i <= size; ++i) {
    state.push_back(i == size ? x + (size - 1) : x);
  }
  for (const int i : {1, size}) {
    body->store(port, i, body->load(port, i) + amount);
  }
  return program.iterate(body, state).back();
}

// x + (outer - 1) + 2 ((inner - 1) + 3), by two turns of a loop around three turns of another.
Kernel nested_loops(int outer, int inner) {
  ScalarProgram program;
  const int port = program.add_port({});
  const Add add_one = [](ScalarProgram& /*body*/, Scalar x) { return x + 1; };
  const Add inner_loop = [&](ScalarProgram& body, Scalar x) {
    return looped(body, x, inner, 3, add_one);
  };
  program.store(port, 0, looped(program, program.load(port), outer, 2, inner_loop));
  return compile_kernel(program, {lanes});
}

class Scratch : public testing::TestWithParam<std::pair<int, int>> {};
INSTANTIATE_TEST_SUITE_P(Sizes, Scratch,
                         testing::Values(std::pair{large, 2}, std::pair{2, large},
                                         std::pair{large, large}));

TEST_P(Scratch, ALoopsFrameIsApartFromTheFrameAroundIt) {
  const auto [outer, inner] = GetParam();
  std::vector<double> numbers(std::size_t{2} * lanes);
  std::iota(numbers.begin(), numbers.end(), 0.0);
  void* const ports[] = {numbers.data()};
  nested_loops(outer, inner).run(ports, 2);
  for (int x = 0; x < 2 * lanes; ++x) {
    EXPECT_EQ(numbers[x], x + (outer - 1) + 2 * (inner + 2));
  }
}

// Leaves room for an error's message, but not for a frame.
[[noreturn]] void run_without_memory(const Kernel& kernel) {
  double numbers[lanes]{};
  void* const ports[] = {numbers};
  void* volatile spare = std::malloc(16 << 10);
  const rlimit nothing{};
  setrlimit(RLIMIT_AS, &nothing);
  for (void* volatile block = spare; block != nullptr;) {
    block = std::malloc(32 << 10);
  }
  std::free(spare);
  try {
    kernel.run(ports, 1);
  } catch (const MemoryError&) {
    _exit(0);
  }
  _exit(1);
}

TEST_P(Scratch, ThatCannotBeAllocatedIsAMemoryError) {
  if (sanitizer != Sanitizer::none) {
    GTEST_SKIP() << "A sanitizer's allocator aborts at the limit.";
  }
  const Kernel kernel = nested_loops(GetParam().first, GetParam().second);
  EXPECT_EXIT(run_without_memory(kernel), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace pullback::detail
