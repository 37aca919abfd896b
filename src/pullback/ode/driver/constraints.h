// Makes the algebraic states of a DAE consistent, at the start and after each jump.
#pragma once

#include <vector>

#include "pullback/ode/adjoint/path_replay.h"
#include "pullback/ode/driver/tolerance.h"

namespace pullback::detail::integration {

struct Settlement {
  ode::Status status = ode::Status::ok;
  Index culprit = -1;  // The state at fault.
  // Whether no state has moved by more than the errors of a step could, at its peak.
  bool is_slight = false;
  // The settled state, without the moves that only make good the errors of the last step. Those
  // must not undo a crossing or make one, so this state decides the modes and the events.
  std::vector<double> nominal;
};

// `y` is the state that the jump leaves at the time t, and the group has the modes before it. Sets
// the jump's `settling`, and adds to its changes those that the settled state calls for.
Settlement settle(PathReplay& walk, const Tolerance& tolerance, int lane, double t, const double* y,
                  Jump& jump);

}  // namespace pullback::detail::integration
