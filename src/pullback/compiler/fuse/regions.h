// Sorts the tasks of a graph into regions, each of which is one piece of machine code.
#pragma once

#include "pullback/compiler/flow.h"

namespace pullback::detail::compiler {

// A statement, and its axis of the rows if its region has any.
struct Placed {
  const Statement* statement = nullptr;
  int row_axis = -1;
};

// A fold over the rows. Each part of them has a `running` total, and those are folded in order.
struct Total {
  const Buffer* running = nullptr;
  const Buffer* result = nullptr;
  Fold fold = Fold::add;
};

struct Region {
  std::vector<int> instructions;
  // None if the region is one instruction, which is left to `evaluate`.
  std::vector<Placed> statements = {};
  // If it has rows, it runs on tiles of them, and threads share those. Otherwise it runs at once.
  std::optional<Extent> rows = {};
  Buffers inputs = {};
  Buffers outputs = {};  // They are row-major, and do not include the totals.
  std::vector<Total> totals = {};
};

// In an order in which they can run. `results` are read afterwards.
std::vector<Region> find_regions(const Flow& flow, const Buffers& results);

}  // namespace pullback::detail::compiler
