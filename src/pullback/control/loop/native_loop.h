// A loop whose step is machine code, driven from here at a few nanoseconds a step.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "pullback/control/loop/loop.h"

namespace pullback::detail {

// A loop part of the way through.
struct LoopState {
  std::int64_t steps = 0;  // A while loop lowers it when it ends.
  bool reverse = false;
  Tensors operands;  // With the carry as it is now.
  Tensors ys = {};
  Tensors sums = {};
  std::int64_t taken = 0;

  // Of the next step.
  [[nodiscard]] std::int64_t number() const { return reverse ? steps - 1 - taken : taken; }
};

struct NativeStep;

class NativeLoop {
 public:
  // Declines unless the step is on small arrays of fixed sizes. It may gather from any table.
  static std::optional<NativeLoop> compile(const Graph& graph, const LoopLayout& layout);

  // Takes the remaining steps, or stops before one in which a check fails: machine code cannot
  // raise. The operands must be dense.
  void advance(LoopState& state) const;

  [[nodiscard]] std::string describe() const;

 private:
  explicit NativeLoop(std::shared_ptr<const NativeStep> step) : step_(std::move(step)) {}

  std::shared_ptr<const NativeStep> step_;
};

}  // namespace pullback::detail
