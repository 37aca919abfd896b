// What a scalar program can work out as it is written.
#pragma once

#include <optional>

#include "pullback/ir/scalar_program.h"

namespace pullback::detail {

// The value of a step whose operands are all literals, as plain evaluation gives it.
std::optional<Scalar> fold_literals(ScalarProgram& program, const ScalarProgram::Step& step);

// A cheaper form of a step with the same value for every operand, signed zeros and NaN included.
// A commutative step must have its literal second.
std::optional<Scalar> fold_identity(ScalarProgram& program, const ScalarProgram::Step& step);

}  // namespace pullback::detail
