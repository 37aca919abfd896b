// A while loop that stacks `ys`, though its length is known only when it ends. It has no rules, so
// it serves graphs that are only run.
#pragma once

#include <cstdint>

#include "pullback/control/loop/loop.h"

namespace pullback::detail {

// What becomes of `ys` that pass `most_early_stack_bytes`.
enum class LongStacks : std::uint8_t {
  remade,
  dropped,  // The result then has none. Only for known numbers.
};

// As `apply_while`, for a step that has `ys`.
LoopValues apply_stacking_while(const Array& start, const Arrays& init, StagedStep step,
                                LongStacks long_stacks);

// How many steps may stack rows of these types early.
std::int64_t most_early_steps(const TensorTypes& rows);

}  // namespace pullback::detail
