// The guards of a problem, sorted by how their crossings are found.
#pragma once

#include <vector>

#include "pullback/ode/system/bounded_program.h"

namespace pullback::detail::integration {

class System;

struct GuardPrograms {
  explicit GuardPrograms(const System& system);

  // The guards in time alone, whose crossings are found ahead. They are the results of `clock`.
  std::vector<Index> timed;
  BoundedProgram clock;
  Flags clock_reads_mode;

  // The others, which are watched as the solution goes. The first of them are the results of
  // `watch`, and the rest cannot be bounded.
  std::vector<Index> watched;
  BoundedProgram watch;
};

}  // namespace pullback::detail::integration
