// The stages of an explicit step, or their transposes, as one kernel with a copy of f for each.
// Around a small f, the calls and the stage sums cost several times more than f does. The kernel
// rounds as the stages do one by one, so it can take over at any step.
#pragma once

#include "pullback/ode/stepping/group.h"
#include "pullback/ode/stepping/stage_sums.h"

namespace pullback::detail::integration {

class FusedStages {
 public:
  // What the kernel works on. A stack has a vector for each stage.
  struct Buffers {
    const PerLane* start = nullptr;
    const PerLane* end = nullptr;
    const PerLane* step = nullptr;
    double* inputs = nullptr;  // A stack.
    // A stack. In reverse, the cotangents that dense output left.
    double* slopes = nullptr;
    double* inputs_bar = nullptr;  // A stack, in reverse.
    // Forward, its first row gets the sum of all slopes, to show a NaN. In reverse, it brings more
    // of the last slope's cotangent, and takes the first slope's.
    double* scratch = nullptr;
  };

  FusedStages(Group& group, const Tableau& tableau, const StageSums& sums, Sweep sweep,
              const Buffers& buffers);

  // Whether f is small enough.
  [[nodiscard]] static bool suits(const Group& group, const Tableau& tableau, Sweep sweep);

  // Counts a step. It is false until the system has taken enough of them to be worth compiling.
  bool is_ready(Mask lanes) {
    const bool is_plain = (group_.unfrozen & lanes) == 0 && !group_.parameters.explains &&
                          (sweep_ == Sweep::forward || group_.parameters.allows_plain_sums);
    return is_plain && (entry_ != nullptr || compile_if_due());
  }
  // From the first stage to the end of the step. Or back, from the cotangent of the proposal.
  // It takes `chain` as a plain product, so work that comes out NaN must be done again without it.
  void run(const double* proposal_bar = nullptr);

 private:
  bool compile_if_due();

  Group& group_;
  const Tableau& tableau_;
  const StageSums& sums_;
  Sweep sweep_;
  Buffers buffers_;
  Index size_ = 0;  // Of the kernel, roughly. Zero until it is known.
  Kernel::Entry entry_ = nullptr;
  void* ports_[Routine::max_ports] = {};
};

}  // namespace pullback::detail::integration
