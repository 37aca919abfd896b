// Proves from its formula that a piecewise operation makes a kink, and no jump. Each answer is
// false if in doubt.
#pragma once

#include <vector>

#include "pullback/graph/graph.h"

namespace pullback::detail::integration {

class Continuity {
 public:
  explicit Continuity(const Graph& graph);

  // For `abs`, `maximum` or the like: whether nothing turns its kink into a jump, as x / abs(x) and
  // maximum(x, 0) > 0 do.
  [[nodiscard]] bool stays_a_kink(const Instruction& kink) const;
  // Whether all that reads the result of `comparison` is a `where` or a product whose two pieces
  // meet where that result changes, as in where(x > 0, x, 0.1 x) or x (x > 0), and stays a kink.
  [[nodiscard]] bool makes_only_kinks(const Instruction& comparison) const;

 private:
  class Boundary;

  [[nodiscard]] bool pieces_meet(const Instruction& comparison,
                                 std::vector<const Instruction*>& kinks) const;
  [[nodiscard]] bool is_generic(ValueId id) const;
  [[nodiscard]] const Array* constant(ValueId id) const;

  const Graph& graph_;
  // By value.
  std::vector<const Instruction*> makers_;
  std::vector<std::vector<const Instruction*>> readers_;
  std::vector<const Array*> constants_;
};

}  // namespace pullback::detail::integration
