// Carries the state forward along the nodes of a path, and writes the outputs that they give.
#pragma once

#include <memory>
#include <vector>

#include "pullback/ode/adjoint/jump_runner.h"
#include "pullback/ode/adjoint/path.h"

namespace pullback::detail::integration {

// Where outputs go: for each block of the state that is wanted, row-major arrays of all members.
struct Results {
  // Sets a member's outputs from `first` on.
  void fill(const Call& call, Index member, Index first, double value) const;

  std::vector<double*> ys;
  std::vector<double*> end_times;
};

// The nodes of a path from `begin` to `end`, and the trail to add them to, if any.
struct Stretch {
  const Path* path = nullptr;
  Index begin = 0;
  Index end = 0;
  Checkpoints* trail = nullptr;
};

class PathReplay {
 public:
  PathReplay(Group& group, Results results);

  // Puts a lane before the first node.
  void start(int lane);
  void begin_step(int lane, const Node& node) {
    stepper->set_step(lane, node.start.t, node.start.excess, node.end, node.length);
    if (node.without_jacobian != has(group.without_jacobian, lane)) [[unlikely]] {
      group.without_jacobian ^= only(lane);
    }
    if (node.unfrozen || has(group.unfrozen, lane)) [[unlikely]] {
      group.unfrozen = node.unfrozen ? group.unfrozen | only(lane) : group.unfrozen & ~only(lane);
      stepper->restart(lane);
    }
  }
  // Gives the outputs of the steps and moves to their ends. They must have been attempted, and
  // completed if they are `interpolated`.
  void finish_steps(const Node* nodes, Mask lanes, Mask interpolated);
  void jump(int lane, const Node& node, const Jump& jump, Checkpoints* trail);
  void replay(Stretch* stretches, Mask lanes);

  // Sets the modes to those after a jump, or before it.
  void change_modes(int lane, const Jump& jump, bool forward);
  // Gets `jumps` ready for an output of a step, which must be attempted and completed, or of a
  // jump.
  bool prepare_shift(int lane, const Node& node, Index output);
  bool prepare_shift(int lane, const Jump& jump, Index output);

  Group& group;
  const std::unique_ptr<Stepper> stepper;
  JumpRunner jumps;
  // Whether output times are differentiated.
  const bool shifts;

 private:
  void flush_vanished(Mask lanes);
  void give_outputs(const Node* nodes, Mask lanes);
  void write(int lane, Index output, const double* y, bool shifted);

  Results results_;
  Rows scratch_;
  Rows slope_;
};

}  // namespace pullback::detail::integration
