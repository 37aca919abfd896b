// The steps of f that can make it change within a stretch much shorter than a step: exponentials
// and other saturating functions, quotients, roots, logarithms, high powers, and kinks that are not
// switches.
//
// A wave is not among them. It is everywhere, so the stages of any step see it. But a callback
// or a root may answer to its crests alone, as a diode does.
#pragma once

#include <cstdint>
#include <vector>

#include "pullback/ode/system/bounded_program.h"

namespace pullback::detail::integration {

class System;

struct PulseProgram {
  // How far an argument may move before its function needs another look.
  enum class Scale : std::uint8_t {
    unit,      // By about 1, as that of exp.
    distance,  // By about its distance from zero, as a divisor.
    phase,     // By a small part of a turn.
    power,     // The same, over the size of the exponent.
  };

  struct Feature {
    int step = 0;
    int argument = 0;
    Scale scale = Scale::unit;
  };

  explicit PulseProgram(const System& system);

  BoundedProgram program;
  std::vector<Feature> features;
  bool has_kinks = false;
};

}  // namespace pullback::detail::integration
