// The guards that depend on time alone, in a form that can be bounded over a span of times.
#pragma once

#include <vector>

#include "pullback/ode/problem/interval.h"
#include "pullback/ode/problem/routine.h"

namespace pullback::detail::integration {

class Problem;
class System;

struct ClockProgram {
  explicit ClockProgram(const System& system);

  // Its first two buffers are t and the modes. Null if no guard is timed.
  const Routine* routine = nullptr;
  bool takes_state = false;

  // The guards whose crossings are found ahead, each with the step that holds its value.
  std::vector<Index> timed;
  std::vector<int> results;
  // The other guards, which are watched as the solution goes.
  std::vector<Index> watched;

  // The steps that the timed guards need: those that do not vary with time, and those that do.
  std::vector<int> steady_steps;
  std::vector<int> moving_steps;
  Flags reads_mode;

 private:
  void select(const Problem& problem);
};

}  // namespace pullback::detail::integration
