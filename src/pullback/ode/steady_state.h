// The state, or the cycle, that a solution approaches.
#pragma once

#include "pullback/ode/options.h"

namespace pullback::ode {

// An undefined array takes the default. Those that `Options` has mean the same here.
struct SteadyOptions {
  // That of f and of the events. The scheduled ones from t0 to before t0 + period repeat.
  Array period;
  Array t0;  // By default 0.
  std::vector<Event> events;
  Array rtol;
  Arrays atol;
  Mass mass;
  std::int64_t max_steps = 100'000;  // With a period, for each.
  // Without it, a failure gives NaN. Masked by `where`, that adds nothing to a gradient.
  bool raises = true;
};

// The state that the solution of y' = f(t, y, args) from y0 approaches. With a period, it is the
// state at t0 of the cycle that is approached, before any event there. Conserved quantities keep
// the values that they have at y0. It is differentiable in y0, the period, args and what f
// captures.
//
// Raises SolveError if none is approached.
Arrays steady_state(const Field& f, const Arrays& y0, const Arrays& args = {},
                    const SteadyOptions& options = {});

}  // namespace pullback::ode
