// Brings back the frames of a path for a reverse sweep, a window of nodes at a time, last first.
#pragma once

#include "pullback/ode/adjoint/path_replay.h"

namespace pullback::detail::integration {

class CheckpointReplay {
 public:
  // The frames of the nodes from `begin` on, in a trail that starts at the node `first`.
  struct Window {
    const Checkpoints* trail = nullptr;
    Index first = 0;
    Index begin = 0;
  };

  // The sweep is to cover the nodes of `paths` before `ends`. For a backsolve, those may grow. The
  // group's modes become the ones after those nodes.
  CheckpointReplay(PathReplay& walk, const Path* const* paths, Index* ends, Mask lanes);

  // Opens a window that ends at `ends` for each lane. It leaves the modes as they were.
  void open(const Index* ends, Mask lanes);

  Window windows[max_width];

 private:
  // Puts a lane at the start of the last checkpoint before `end`, and returns its node.
  Index rewind(int lane, Index end);
  // The same for the node before `ends` itself, by a step backward where there is no checkpoint.
  void solve_backward(const Index* ends, Mask lanes);
  void check_drift(int lane, Index node);

  PathReplay& walk_;
  Stepper& stepper_;
  const Path* const* paths_;
  const bool is_backsolve_;
  const Checkpoints* trails_[max_width] = {};
  Checkpoints own_trails_[max_width];
  Checkpoints window_trails_[max_width];

  // For a backsolve: the state at the start of the last window, and the largest |y| so far, or
  // the size at which its rounding errors would be tolerated.
  Rows later_state_;
  Rows peaks_;
  Mask has_later_state_ = 0;
};

}  // namespace pullback::detail::integration
