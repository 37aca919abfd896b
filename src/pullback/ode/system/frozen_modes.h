// Two passes that make use of how seldom the modes of a piecewise f change. The `steady` ports of a
// program are those that hold its modes, its parameters and its constants. Neither pass changes a
// result, except in the sign of a zero that a `chain` has made, and both decline a loop.
#pragma once

#include <memory>
#include <span>

#include "pullback/ir/scalar_program.h"

namespace pullback::detail::integration {

// Of select(c, x / a, y / b), with c steady, makes select(c, x, y) / select(c, a, b). So it does
// for any two costly steps of one kind that no mode needs together. Null if there are none.
std::unique_ptr<ScalarProgram> with_shared_pieces(const ScalarProgram& program,
                                                  std::span<const int> steady);

// Both have the ports of the program that they come from. Both are null if little would be saved.
struct SplitProgram {
  std::unique_ptr<ScalarProgram> steady;  // It need run only when a steady port has changed.
  std::unique_ptr<ScalarProgram> moving;
};

// The first passes values to the second through the port `between`, which must be unused.
SplitProgram split_off_steady(const ScalarProgram& program, std::span<const int> steady,
                              int between);

}  // namespace pullback::detail::integration
