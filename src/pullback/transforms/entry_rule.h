// Running the rule of one entry of a tape: its checks, and in reverse mode its slices.
#pragma once

#include <cstddef>
#include <vector>

#include "pullback/transforms/careful_pass.h"

namespace pullback::detail {

// What a rule has given, in the type of `primal`. Both raise, naming `op`, if it does not fit.
Array checked_derivative(const Op& op, Array derivative, const Array& primal);
void require_count(const Op& op, std::size_t given, std::size_t expected);

// The reverse rule of one entry, with the care that it needs.
struct ReverseRule {
  const TapeRecord::Entry& entry;
  std::size_t place;
  CarefulPull* care;  // Null where the plain rule serves, and then there are no masks.
  const Flags& wanted;

  [[nodiscard]] const Op& op() const { return *entry.node->op; }

  [[nodiscard]] LiveCotangents operator()(const Primal& primal, const Arrays& cotangents,
                                          const Arrays& live) const;
};

// The lists that a reverse rule is given. A walk reuses their memory from entry to entry.
struct RuleLists {
  Arrays outputs;
  Arrays dense;
  Arrays live;
  Flags wanted;
};

// Empty if no cotangent has reached the entry, or if it has added its result to `sums` itself.
LiveCotangents pull_back_entry(const ReverseRule& rule, const Arrays& inputs,
                               std::vector<CotangentSum>& sums, RuleLists& lists);

}  // namespace pullback::detail
