// The passes over memory that make up an optimiser's step, shared among the threads.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "pullback/optim/update_rule.h"

namespace pullback::detail {

inline constexpr double no_limit = std::numeric_limits<double>::infinity();

// The first position in a contiguous floating tensor that is not finite, or is beyond `limit`.
std::optional<std::int64_t> find_beyond(const Tensor& values, double limit);

struct ParameterUpdate {
  // The parameter, then its moments: contiguous, of one type, and seen by no one else.
  const Tensors* state = nullptr;
  // Of that type too, and either contiguous or slices.
  Tensor gradient;
  bool lazy = false;
  UpdateKernel kernel;
};

// Changes every `state` in place. If it raises, it has not begun.
void apply_updates(const std::vector<ParameterUpdate>& updates);

}  // namespace pullback::detail
