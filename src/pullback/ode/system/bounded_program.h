// Some results of an unrolled function of (t, modes, y), in a form that can be bounded along a
// curve of times and states.
#pragma once

#include <cstdint>
#include <vector>

#include "pullback/ode/system/routine.h"

namespace pullback::detail::integration {

// How a value varies while the modes are frozen.
enum class Variation : std::uint8_t {
  steady,
  // In t and y. Along a polynomial curve it is a polynomial, so its bounds lose nothing to
  // cancellation: the difference of two equal states is exactly zero.
  affine,
  curved,
  opaque,  // It cannot be bounded, as the result of a root's search cannot.
};

// What is known of each step of a routine's program.
struct StepKind {
  Variation variation = Variation::steady;
  bool reads_state = false;
};

std::vector<StepKind> kinds_of(const ScalarProgram& program);

struct BoundedProgram {
  static constexpr int time_port = 0;
  static constexpr int modes_port = 1;
  static constexpr int state_port = 2;

  struct Step : ScalarProgram::Step {
    [[nodiscard]] bool has_operands() const {
      return primitive != Primitive::load && primitive != Primitive::literal;
    }

    Variation variation = Variation::steady;
    int curve = -1;  // Its place among the affine steps and their operands.
  };

  BoundedProgram() = default;
  // For these steps of the routine's program, none of which is opaque.
  BoundedProgram(const Routine& routine, const std::vector<StepKind>& kinds,
                 const std::vector<int>& outputs);

  const Routine* routine = nullptr;
  // Those that the results need, numbered anew.
  std::vector<Step> steps;
  std::vector<int> results;
  std::vector<int> steady;
  std::vector<int> affine;
  std::vector<int> inputs;  // The affine steps that are results, or that a curved step reads.
  std::vector<int> curved;
  int curves = 0;
};

}  // namespace pullback::detail::integration
