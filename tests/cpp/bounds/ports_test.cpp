// A kernel touches its ports' whole packs and nothing else, and the guards notice if it does.
#include <csignal>

#include "bounds/guard_pages.h"
#include "pullback/codegen/kernel_cache.h"
#include "pullback/core/sanitizers.h"
#include "pullback/ir/scalar.h"
#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/runtime/jit.h"
#include "samples.h"

namespace pullback::testing {
namespace {

using detail::compile_kernel;
using detail::native_lanes;

constexpr DType dtypes[] = {DType::boolean, DType::int32, DType::int64, DType::float32,
                            DType::float64};

// Runs `program` on samples that are just large enough. Gives the ports before and after.
std::pair<Arrays, Arrays> run(const ScalarProgram& program, int lanes, int packs) {
  Arrays before;
  Arrays after;
  std::vector<void*> ports;
  for (const auto& [dtype, count, uniform] : program.ports()) {
    const Dims dims = uniform ? Dims{count} : Dims{packs, count, lanes};
    before.push_back(sample(dims, dtype, ports.size() + 1));
    ports.push_back(after.emplace_back(before.back().value().copy()).value().mutable_data());
  }
  ports.shrink_to_fit();
  compile_kernel(program, {lanes}).run(ports.data(), packs);
  return {before, after};
}

TEST(Ports, OfEveryDtypeVaryingAndUniform) {
  for (const DType dtype : dtypes) {
    ScalarProgram program;
    const int varying = program.add_port({dtype, 3});
    const int uniform = program.add_port({dtype, 3, true});
    const int out = program.add_port({dtype, 3});
    for (int i = 0; i < 3; ++i) {
      const Scalar a = program.load(varying, i);
      const Scalar b = program.load(uniform, i);
      program.store(out, i, select(a < b, b, a));
    }
    const int lanes = native_lanes(dtype);
    guarded([&] {
      for (int packs = 0; packs <= 5; ++packs) {
        const auto [before, after] = run(program, lanes, packs);
        const Array floors(before[uniform].value().reshaped({3, 1}));
        EXPECT_TRUE(close(after, {before[0], before[1], maximum(before[varying], floors)}));
      }
    });
  }
}

// Past 48 maths calls each is a function, and past 1,500 steps a program is cut into parts.
TEST(Ports, OfLongProgramsThatWorkInPlace) {
  for (const int count : {1, 50, 600}) {
    ScalarProgram program;
    const int state = program.add_port({DType::float64, count});
    for (int i = 0; i < count; ++i) {
      // So large an angle takes the slow path, through the C library.
      program.store(state, i, sin(program.load(state, count - 1 - i) * 0x1p30));
    }
    const int lanes = native_lanes(DType::float64);
    guarded([&] {
      const auto [before, after] = run(program, lanes, 2);
      const std::vector<double> x = before[0].to_vector();
      const std::vector<double> y = after[0].to_vector();
      for (int at = 0; at < std::ssize(x); ++at) {
        const int mirrored = at + (count - 1 - 2 * (at / lanes % count)) * lanes;
        ASSERT_NEAR(y[at], std::sin(x[mirrored] * 0x1p30), 1e-15);
      }
    });
  }
}

class PortsDeathTest : public ::testing::TestWithParam<Side> {
 protected:
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }

  // A view of `length` elements, of which one lies outside the storage.
  static Tensor shifted(DType dtype, std::int64_t length) {
    return Tensor::zeros(dtype, {length}).view({length}, {1}, GetParam() == Side::after ? 1 : -1);
  }

  static void expect_caught(const std::function<void()>& fault) {
    if (detail::sanitizer == detail::Sanitizer::address) {
      EXPECT_DEATH(fault(), "AddressSanitizer: (heap-buffer-overflow|unknown-crash)");
    } else {
      EXPECT_EXIT(guarded(GetParam(), fault), ::testing::KilledBySignal(SIGSEGV), "");
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Each, PortsDeathTest, ::testing::Values(Side::before, Side::after));

TEST_P(PortsDeathTest, AWriteOfOneByteTooManyIsCaught) {
  expect_caught([] {
    ScalarProgram program;
    program.store(program.add_port({DType::boolean}), 0, program.literal(DType::boolean, 1));
    const int lanes = native_lanes(DType::float64);
    const Tensor output = shifted(DType::boolean, lanes);
    void* const ports[] = {output.mutable_data()};
    compile_kernel(program, {lanes}).run(ports, 1);
  });
}

TEST_P(PortsDeathTest, AReadOfOneElementTooManyUnderJitIsCaught) {
  expect_caught([] {
    jit([](const Arrays& x) { return Arrays{x[0] * x[0] + 1}; })(
        {Array(shifted(DType::float32, 64))});
  });
}

}  // namespace
}  // namespace pullback::testing
