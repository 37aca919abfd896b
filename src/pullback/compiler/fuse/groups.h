// Sorts the statements of a block into groups, each of which is one nest.
//
// A statement's short axes are unrolled, and its long ones are the loops. Statements with the same
// loops share a nest if each reads of the others only what the same pass has made, which then stays
// in registers.
#pragma once

#include "pullback/compiler/fuse/regions.h"

namespace pullback::detail::compiler {

struct Member {
  const Statement* statement = nullptr;
  // For each loop of the nest, the statement's axis.
  std::vector<int> axes;
  // Whether a pass finishes each element that it writes, at places that are known beforehand.
  bool forwards = false;
};

struct Group;
using Block = std::vector<Group>;

// A statement that is no sweep, and is not unrolled, is alone.
struct Group {
  [[nodiscard]] const Statement& first() const { return *members[0].statement; }

  std::vector<Member> members;
  Extents loops = {};
  bool has_rows = false;  // They are then the first loop.
  std::vector<Block> blocks = {};
};

// In an order in which they can run.
Block find_groups(const std::vector<Placed>& statements);

}  // namespace pullback::detail::compiler
