// What the passes over a routine's scalar program share.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "pullback/ir/scalar_program.h"

namespace pullback::detail::integration {

// The earlier steps that a step reads.
std::span<const std::int32_t> operands_of(const ScalarProgram::Step& step);

bool has_loop(const ScalarProgram& program);

// For each step, whether some store depends on it.
std::vector<bool> needed_steps(const ScalarProgram& program, bool plain_products = false);

// For each step, whether it depends on no port but those that are `steady`.
std::vector<bool> steady_steps(const ScalarProgram& program, std::span<const int> steady);

// Adds a step of another program, which is not part of a loop, on these operands.
Scalar emit_like(ScalarProgram& program, const ScalarProgram::Step& step,
                 const std::array<Scalar, 3>& operands);
// The same, on the `copies` of the other program's steps.
Scalar copy_step(ScalarProgram& program, const ScalarProgram::Step& step,
                 const std::vector<Scalar>& copies);

}  // namespace pullback::detail::integration
