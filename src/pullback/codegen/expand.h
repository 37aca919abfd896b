// Rewrites a program in steps that are one LLVM instruction each.
#pragma once

#include "pullback/ir/scalar_program.h"

namespace pullback::detail {

// Whether a step is a call: a maths function, or fmod of floats.
constexpr bool is_call(const ScalarProgram::Step& step) {
  return is_maths_function(step.primitive) ||
         (step.primitive == Primitive::fmod && is_floating(step.dtype));
}

// Whether a step is a product in which a zero wins, and is worth trying as a plain one. With a
// literal NaN or infinity it is not: that is there to be met by zeros.
bool may_be_plain(const ScalarProgram& program, const ScalarProgram::Step& step);

// What the calls of a lowered program reach.
enum class Callee : std::uint8_t {
  // The maths functions have been expanded in place, and call the C library for rare arguments.
  c_library,
  // Expanding them would make too much code, so the module defines each once.
  module,
};

// An expanded maths function is about this many steps, which take a millisecond to compile.
inline constexpr int steps_of_a_call = 30;
inline constexpr int most_expansions = 48;

// Roughly, in additions.
int weight_of(const ScalarProgram::Step& step);

// Fills the empty `lowered` with the ports of `program` and the steps that its stores need. There,
// `chain` and conversions to bool are gone, and integer division and shifts are guarded against the
// operands for which LLVM leaves them undefined.
Callee expand(const ScalarProgram& program, bool plain_products, ScalarProgram& lowered);
// The same for the steps that `roots` need, which it replaces with their values in `lowered`. It
// expands its calls only if `allowance` covers them, and takes them off that. Only the products
// that `may_be_plain` are plain.
Callee expand(const ScalarProgram& program, bool plain_products, ScalarProgram& lowered,
              std::vector<Scalar>& roots, int& allowance);

}  // namespace pullback::detail
