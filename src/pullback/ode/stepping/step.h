// The step that each lane is about to take, whichever method takes it.
#pragma once

#include <cmath>

#include "pullback/ode/stepping/group.h"

namespace pullback::detail::integration {

class Step {
 public:
  Step(Group& group, Index frame_vectors)
      : group(group),
        frame_(frame_vectors * group.system.rows, group.width),
        is_autonomous_(group.system.problem.is_autonomous && group.modes.count() == 0) {}

  // The state at the start of the step.
  [[nodiscard]] double* state() const { return frame_.data(); }
  void set_state(int lane, const double* rows) {
    copy_strided(state() + lane, group.width, rows + lane, group.width, group.system.rows);
    restart(lane);
  }
  // To be called when a lane's state, time or modes change other than by `advance`.
  void restart(int lane) { continuing &= ~only(lane); }
  // The times are rounded, and the length is not. The step begins `lead` after its rounded start,
  // which matters only if it spans few doubles.
  void set_step(int lane, double start, double lead, double end, double length) {
    if (lead != 0 || leading != 0) [[unlikely]] {
      const bool leads = std::abs(lead) > 1e-6 * std::abs(length);
      leading = (leading & ~only(lane)) | only_if(leads, lane);
      lead_.values[lane] = leads ? lead : 0;
    }
    start_.values[lane] = start;
    end_.values[lane] = end;
    step_.set(lane, group.width, length);
  }
  [[nodiscard]] const PerLane& starts() const { return start_; }
  [[nodiscard]] const PerLane& ends() const { return end_; }
  [[nodiscard]] const PerLane& steps() const { return step_; }

  // At c = 1 it is the step's own end, which may be the last instant before a switch.
  const PerLane& time_of(double c) {
    if (c == 1 || is_autonomous_) {
      return end_;
    }
#pragma omp simd
    for (int lane = 0; lane < max_width; ++lane) {
      stage_time_.values[lane] = start_[lane] + (lead_[lane] + c * step_[lane]);
    }
    return stage_time_;
  }

  Group& group;
  // The lanes whose step begins where their last attempt began, or was advanced to.
  Mask continuing = 0;
  Mask leading = 0;  // Those whose step has a lead that matters.

 protected:
  // A frame is what the transpose needs of a step: some vectors, of which the state is the first.
  Rows frame_;

 private:
  PerLane start_;
  PerLane lead_;
  PerLane end_;
  PerLane step_ = PerLane::all(1);
  PerLane stage_time_;
  bool is_autonomous_;
};

}  // namespace pullback::detail::integration
