// Runs a scalar program, to the bits that its kernel would give. Steps of one kind that do not wait
// for each other run as one loop, so a wide program, such as a reaction network, seldom branches.
#pragma once

#include <cstdint>
#include <vector>

#include "pullback/codegen/kernel_cache.h"
#include "pullback/ir/scalar_program.h"

namespace pullback::detail::integration {

class Interpreter {
 public:
  // The program's ports must be float64, and it must have no loop.
  explicit Interpreter(const ScalarProgram& program);

  // As a kernel of `width` lanes runs one pack. Safe from any thread.
  void run(void* const* ports, int width, bool plain_products) const;

 private:
  enum class Code : std::uint8_t;

  // Each gives the value whose number is its own place. The operands are as in a program's step.
  struct Instruction {
    Code code{};
    std::int32_t a = 0;
    std::int32_t b = 0;
    std::int32_t c = 0;
  };

  // The instructions up to `end` that have one code.
  struct Batch {
    Code code{};
    std::int32_t end = 0;
  };

  // A step that has no code of its own, such as a maths function, as a kernel of that step alone.
  struct Call {
    double run(double* values) const;

    Kernel::Entry entry = nullptr;
    std::int32_t operands[3] = {};
  };

  static Code code_of(const ScalarProgram& program, const ScalarProgram::Step& step);
  // Puts the instructions in order of depth and of code, and divides them into batches.
  void sort_into_batches(const std::vector<std::int32_t>& depths);
  void run_lane(void* const* ports, int width, int lane, bool plain_products, double* values) const;

  std::vector<Instruction> instructions_;
  std::vector<Batch> batches_;
  std::vector<double> literals_;
  std::vector<Call> calls_;
  std::vector<Kernel> kernels_;  // They keep the calls' code alive.
  std::vector<ScalarProgram::Store> stores_;
};

}  // namespace pullback::detail::integration
