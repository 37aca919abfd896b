// A program without the masks of its live zeros (see `ops/elementwise/chain.h`).
//
// In a loop the masks can cost more than the derivatives that they follow, and push a step out of
// native code. Yet they decide something only where a zero meets an infinite slope, which few runs
// do. So a program first runs without them, and gives up at the first product that needs one.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "pullback/runtime/plan.h"

namespace pullback::detail {

class UnmaskedPlan {
 public:
  // Nothing if no loop of the graph carries masks, or if it prints, and so must run once. The signs
  // of the zeros in its outputs must mean nothing to the caller.
  static std::optional<UnmaskedPlan> of(const Graph& graph);

  // Nothing if these inputs need the masks.
  [[nodiscard]] std::optional<Tensors> run(const Tensors& inputs) const;
  [[nodiscard]] std::string describe() const { return plan_.describe(); }

 private:
  explicit UnmaskedPlan(const Graph& graph) : plan_(graph) {}

  Plan plan_;
};

}  // namespace pullback::detail
