// The step of `iterate` as a program on scalars, a member to a lane.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "pullback/codegen/kernel_cache.h"
#include "pullback/core/lazy.h"
#include "pullback/graph/graph.h"
#include "pullback/graph/scalar_array.h"

namespace pullback::detail {

class LaneLoop {
 public:
  // Declines unless the graph has small, fixed sizes.
  static std::optional<LaneLoop> unroll(const Graph& graph, std::int64_t max_steps,
                                        std::int64_t step_budget);

  // In both, the arrays have the axes of the members first.

  // Fills the contiguous `outputs`. Returns false if a check in the step has failed, since machine
  // code cannot raise.
  [[nodiscard]] bool run(const Tensors& inputs, const Tensors& outputs) const;
  // Adds the loop to another program, once for each member.
  [[nodiscard]] ScalarArrays emit(ScalarProgram& program, const ScalarArrays& inputs) const;

 private:
  // Its port holds, as doubles: whether it goes on, whether a check has failed, and the inputs.
  std::shared_ptr<const ScalarProgram> body_;
  std::size_t outputs_ = 0;
  std::shared_ptr<std::array<Lazy<Kernel>, 2>> kernels_;  // For one lane, and for all.
};

}  // namespace pullback::detail
