// Scalar programs: their folding, their machine code and its cache.
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <numeric>
#include <thread>

#include "codegen/run_program.h"
#include "pullback/codegen/kernel_writer.h"
#include "pullback/core/error.h"

namespace pullback::testing {
namespace {

using detail::compile_kernel;

#define FORMULA(expression) \
  []([[maybe_unused]] Scalar a, [[maybe_unused]] Scalar b) { return expression; }

std::vector<Formula> formulas_for(DType dtype) {
  std::vector<Formula> all{FORMULA(a < b),  FORMULA(a <= b), FORMULA(a == b),
                           FORMULA(a != b), FORMULA(a <= a), FORMULA(select(!a, a, b))};
  for (const DType to : {DType::int32, DType::int64, DType::float32, DType::float64}) {
    all.emplace_back([to](Scalar a, Scalar) { return convert(a, to); });
  }
  if (dtype != DType::boolean) {
    all.insert(all.end(),
               {FORMULA(a + b), FORMULA(a - b), FORMULA(a * b), FORMULA(a / b), FORMULA(fmod(a, b)),
                FORMULA(-a), FORMULA(abs(a)), FORMULA(a - a), FORMULA(abs(chain(a, b)))});
  }
  if (is_floating(dtype)) {
    all.insert(all.end(), {FORMULA(sqrt(a)), FORMULA(floor(a)), FORMULA(ceil(a)), FORMULA(trunc(a)),
                           FORMULA(rint(a)), FORMULA(fma(a, b, a)), FORMULA(copysign(a, b))});
  } else {
    all.insert(all.end(), {FORMULA(a & b), FORMULA(a | b), FORMULA(a ^ b), FORMULA(~a)});
  }
  if (is_integer(dtype)) {
    all.insert(all.end(), {FORMULA(a << b), FORMULA(a >> b)});
  }
  return all;
}

// Writes each formula with loads, with a literal second operand, and with literals alone. The
// last is folded by plain C++, and machine code must agree with it.
template <class T>
void expect_code_agrees_with_folding(int lanes) {
  const std::vector<Formula> formulas = formulas_for(dtype_of<T>());
  for (const T y : special_values<T>()) {
    ScalarProgram program;
    const int in = program.add_port({dtype_of<T>(), 2});
    const int out = program.add_port({DType::float64, static_cast<int>(formulas.size())});
    const Scalar a = program.load(in, 0);
    const bool literal = lanes == 2 && std::abs(static_cast<double>(y)) <= 2;
    const Scalar b = literal ? detail::scalar_like(y, a) : program.load(in, 1);
    for (std::size_t i = 0; i < formulas.size(); ++i) {
      program.store(out, i, convert(formulas[i](a, b), DType::float64));
    }
    const detail::Kernel kernel = compile_kernel(program, {lanes});
    for (const T x : special_values<T>()) {
      T operands[32];
      std::fill_n(std::fill_n(operands, lanes, x), lanes, y);
      std::vector<double> results(formulas.size() * lanes);
      void* const ports[] = {operands, results.data()};
      kernel.run(ports, 1);
      for (std::size_t i = 0; i < formulas.size(); ++i) {
        const Scalar folded = formulas[i](detail::scalar_like(x, a), detail::scalar_like(y, a));
        ASSERT_PRED2(identical<double>, results[(i + 1) * lanes - 1],
                     *program.literal_value(folded))
            << "formula " << i << " of " << to_text(dtype_of<T>()) << " " << x << " and " << y;
      }
    }
  }
}

class Lanes : public ::testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Each, Lanes, ::testing::ValuesIn(lane_counts));

TEST_P(Lanes, EveryPrimitiveAgreesWithFolding) {
  expect_code_agrees_with_folding<bool>(GetParam());
  expect_code_agrees_with_folding<std::int32_t>(GetParam());
  expect_code_agrees_with_folding<std::int64_t>(GetParam());
  expect_code_agrees_with_folding<float>(GetParam());
  expect_code_agrees_with_folding<double>(GetParam());
}

TEST_P(Lanes, BoolsAreBytesAtAwkwardLengths) {
  const int lanes = GetParam();
  for (const int length : {0, 1, lanes - 1, lanes, lanes + 1, 3 * lanes + 1}) {
    std::vector<float> x(length);
    std::iota(x.begin(), x.end(), 0.0F);
    const auto odd = run_formula<bool>(FORMULA(fmod(a, 2) == 1), x, x, {lanes});
    for (int i = 0; i < length; ++i) {
      EXPECT_EQ(odd[i], i % 2 == 1);
    }
  }
}

TEST_P(Lanes, NothingIsUndefined) {
  using Integers = std::vector<std::int32_t>;
  using Doubles = std::vector<double>;
  const auto run = [&](const Formula& formula, const auto& x, const auto& y) {
    return run_formula<std::int32_t>(formula, x, y, {GetParam()});
  };
  EXPECT_EQ(run(FORMULA(a / b), Integers{7, -7, INT32_MIN}, Integers{0, 2, -1}),
            (Integers{0, -3, INT32_MIN}));
  EXPECT_EQ(run(FORMULA(a << b), Integers{1, 1, 1}, Integers{4, 32, -1}), (Integers{16, 0, 0}));
  EXPECT_EQ(run(FORMULA(a >> b), Integers{-8, -8, 8}, Integers{1, 99, -1}), (Integers{-4, -1, 0}));
  EXPECT_EQ(run(FORMULA(a), Doubles{NAN, 1e99, -2.9}, Doubles(3)), (Integers{0, INT32_MAX, -2}));
}

TEST_P(Lanes, ZeroWinsAChainUnlessProductsArePlain) {
  const std::vector<double> x{0, NAN, 2};
  const std::vector<double> y{INFINITY, 0, 3};
  EXPECT_EQ(run_formula<double>(FORMULA(chain(a, b)), x, y, {GetParam()}),
            (std::vector<double>{0, 0, 6}));
  const auto plain = run_formula<double>(FORMULA(chain(a, b)), x, y, {GetParam(), true});
  EXPECT_TRUE(std::isnan(plain[0]) && std::isnan(plain[1]) && plain[2] == 6);
}

// Rotates the states in place, so that any store ahead of a load shows. 90 states are split into
// parts. 400 also call their maths functions, and at 16 lanes keep their frame on the heap.
TEST(Module, OfAnyLengthReadsBeforeItWrites) {
  constexpr int packs = 3;
  const std::pair<int, int> sizes[] = {{4, 1}, {4, 2}, {4, 8}, {90, 4}, {400, 1}, {400, 16}};
  for (const auto& [states, lanes] : sizes) {
    ScalarProgram program;
    const int state = program.add_port({DType::float64, states});
    const int rate = program.add_port({DType::float64, states, true});
    const Scalar negative = program.load(state, 0) < 0;
    for (int i = 0; i < states; ++i) {
      const Scalar next = program.load(state, (i + 1) % states);
      const Scalar term = sin(next) * sqrt(program.load(rate, i));
      program.store(state, i, i % 2 == 0 ? next : select(negative, -term, term));
    }
    std::vector<double> rates(states);
    std::iota(rates.begin(), rates.end(), 1.0);
    std::vector<double> before(packs * states * lanes);
    std::iota(before.begin(), before.end(), -1.5);
    before.back() = 1e200;
    std::vector<double> after = before;
    void* const ports[] = {after.data(), rates.data()};
    compile_kernel(program, {lanes}).run(ports, packs);

    for (int at = 0; at < packs * states * lanes; ++at) {
      const int i = at / lanes % states;
      const double* member = &before[at - i * lanes];
      const double next = member[(i + 1) % states * lanes];
      const double term = std::sin(next) * std::sqrt(rates[i]) * (member[0] < 0 ? -1 : 1);
      ASSERT_NEAR(after[at], i % 2 == 0 ? next : term, 1e-13) << states << " states, at " << at;
    }
  }
}

TEST(Module, HoistsUniformWorkAndDropsDeadSteps) {
  ScalarProgram program;
  const int port = program.add_port({});
  const Scalar scale = program.load(program.add_port({.uniform = true}));
  static_cast<void>(program.load(port) / scale);
  program.store(port, 0, program.load(port) * sqrt(scale) + 1);
  const std::string text = detail::write_module(program, 4, false).text;
  EXPECT_LT(text.find("llvm.sqrt"), text.find("loop:"));
  for (const char* absent : {"fdiv", "fast", "contract", "fma"}) {
    EXPECT_EQ(text.find(absent), std::string::npos) << absent;
  }
}

TEST(ScalarProgram, MergesAndFoldsOnlyWhatIsExact) {
  ScalarProgram program;
  const Scalar x = program.load(program.add_port({}));
  const Scalar n = program.load(program.add_port({DType::int64}));
  for (const Scalar same : {x * 1, 1 * x, x / 1, x - 0, pow(x, 1), chain(1, x), -(-x)}) {
    EXPECT_EQ(same.id, x.id);
  }
  EXPECT_NE((x + 0).id, x.id);
  EXPECT_FALSE(program.literal_value(x * 0));
  EXPECT_EQ(program.literal_value(chain(0, x)), 0);
  EXPECT_EQ(program.literal_value(n * 0), 0);
  EXPECT_EQ(pow(x, 2).id, (x * x).id);
  EXPECT_EQ((x + sin(x)).id, (sin(x) + x).id);
  EXPECT_THROW(x + n, TypeError);
  EXPECT_THROW(sqrt(n), TypeError);
  EXPECT_THROW(program.load(0, 1), IndexError);
  program.resize_port(0, 2);
  EXPECT_NE(program.load(0, 1).id, x.id);
}

bool adds(double amount) {
  const auto formula = [amount](Scalar a, Scalar) { return a + amount; };
  return run_formula<double, double>(formula, {1}, {0}, {2})[0] == 1 + amount;
}

TEST(KernelCache, CompilesEachStructureOnce) {
  const std::int64_t before = detail::kernels_compiled();
  EXPECT_TRUE(adds(0.125) && adds(0.375) && adds(0.125));
  EXPECT_EQ(detail::kernels_compiled() - before, 2);
  EXPECT_THROW(compile_kernel(ScalarProgram(), {3}), ValueError);
}

TEST(KernelCache, DropsOldKernelsWhoseCodeStaysValid) {
  ScalarProgram program;
  program.store(program.add_port({}), 0, program.literal(DType::float64, 42));
  const detail::Kernel kept = compile_kernel(program, {});
  // Dead steps fill the cache's budget without being compiled.
  ScalarProgram large;
  const int port = large.add_port({});
  for (int i = 0; i < 100'000; ++i) {
    large.literal(DType::float64, i);
  }
  for (int i = 0; i < 30; ++i) {
    large.store(port, 0, large.literal(DType::float64, i));
    compile_kernel(large, {});
  }
  EXPECT_EQ(kept.code.use_count(), 1);
  double result = 0;
  void* const ports[] = {&result};
  kept.run(ports, 1);
  EXPECT_EQ(result, 42);
}

TEST(KernelCache, AChildCompilesAfterAForkDuringCompiles) {
  std::atomic<bool> stop = false;
  const auto compile_until_stopped = [&] {
    for (int i = 1000; !stop; ++i) {
      EXPECT_TRUE(adds(i));
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  };
  std::thread first(compile_until_stopped);
  std::thread second(compile_until_stopped);
  for (int i = 0; i < 5; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(adds(-7.25) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  stop = true;
  first.join();
  second.join();
}

TEST(Compiler, RefusesAModuleThatIsWrong) {
  for (const char* module :
       {"not IR", "define void @kernel() {\n %a = add i32 %a, 1\n ret void\n}"}) {
    EXPECT_THROW(detail::host::compile_module(module, "kernel", detail::host::Optimization::none),
                 HostError);
  }
}

}  // namespace
}  // namespace pullback::testing
