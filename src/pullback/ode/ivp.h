// A solve over a span, with the conventions of SciPy's `solve_ivp`: outputs at the steps, events
// that are listed and need not stop it, and time as the last axis.
#pragma once

#include "pullback/ode/solve.h"

namespace pullback::detail::integration {

struct IvpRequest {
  const char* caller = "ode.solve_ivp";
  Array start;
  Array end;
  Array times;  // Of the outputs. Undefined for outputs at the steps.
  // For each event, none of which has an action: the crossing that stops the solve, or 0.
  std::vector<std::int64_t> stops_at;
};

struct IvpResult {
  ode::Solution solution;
  ode::DenseOutput dense;  // The solution's, up to an event that stopped it.
  // Up to an event that stopped the solve. A failed solve has NaN for the outputs that it did not
  // reach, which at the steps is the one at the end.
  Array t;
  Array y;
  Arrays t_events;
  Arrays y_events;  // With time first.
};

// y0 is a vector of float64 or complex128. A condition that starts at zero crosses it there.
IvpResult solve_ivp(const ode::Field& f, const Array& y0, const IvpRequest& request,
                    ode::Options options);

// The starts of all steps but the first, for a dense solution.
Array step_times(const ode::DenseOutput& dense);

}  // namespace pullback::detail::integration
