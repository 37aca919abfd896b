// Chooses the order of a nest's loops, the one that has the lanes, and one to unroll a few times.
#pragma once

#include "pullback/ir/nest.h"

namespace pullback::detail::compiler {

struct LoopFacts {
  double length = 1;
  std::int64_t least = 1;   // What a step may be.
  bool is_literal = false;  // Whether the length is written into the code.
  bool is_open = false;     // Whether it may be below `least` after all, and then has no lanes.
};

struct Schedule {
  std::vector<int> order;  // The variables, from the outermost.
  std::vector<int> steps;  // By variable.
  int lanes_along = -1;    // A variable.
};

// Whether a fold has all its terms once the loops inside the last that moves it have run.
bool finishes_in_registers(const Schedule& schedule, Variables moving,
                           const std::vector<LoopFacts>& loops);

// `draft` has a loop of step 1 for each variable, and `is_whole` for each fold that is fresh.
// `is_far` says, by buffer, whether it outgrows the first-level cache. Whatever decides how a sum
// rounds is chosen without regard to the CPU.
Schedule choose_schedule(const Nest& draft, const std::vector<LoopFacts>& loops,
                         const std::vector<bool>& is_far);

}  // namespace pullback::detail::compiler
