// Finds the members of a loop: an axis along which its steps never mix elements, as that of a
// `vmap`.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "pullback/control/loop/loop.h"

namespace pullback::detail {

// For a value, the members' axis. Or else it is the same for all members (`whole_input`), or this:
inline constexpr int summed_over_members = -3;

class MemberAxes {
 public:
  // Of a simplified step whose sizes are fixed. Nothing unless it has at least `least` members.
  static std::optional<MemberAxes> of(const Graph& step, const LoopLayout& layout,
                                      std::int64_t least);

  [[nodiscard]] std::int64_t members() const { return members_; }
  [[nodiscard]] int axis_of(ValueId id) const { return axes_[id]; }

  // The constants that differ between members.
  [[nodiscard]] std::vector<Constant> varying_constants(const Graph& step) const;
  // The step for `count` of the members. Those constants are its last inputs.
  [[nodiscard]] Graph step_for(const Graph& step, std::int64_t count) const;

 private:
  MemberAxes(const Graph& step, std::int64_t members);

  // These two return false if the step mixes members.
  bool settle(const Graph& step, const LoopLayout& layout, const std::vector<Arrays>& operands);
  bool need(ValueId id, int axis);

  [[nodiscard]] int likely_axis(const ValueType& type, int otherwise) const;
  // What a part of the instruction's result needs of each input. Empty if that is all the members.
  [[nodiscard]] std::vector<int> needs_of(const Graph& step, const Instruction& instruction,
                                          const Arrays& operands) const;
  [[nodiscard]] std::vector<int> needs_of_sum(const Op& op, const Arrays& operands) const;

  std::int64_t members_;
  std::vector<int> axes_;                // By value.
  std::vector<std::vector<int>> needs_;  // By instruction.
};

}  // namespace pullback::detail
