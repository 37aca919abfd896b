// Where each member of a group has got to, and the record of how.
#pragma once

#include <cstdint>
#include <exception>
#include <vector>

#include "pullback/ode/driver/guards.h"
#include "pullback/ode/sweeps/walk.h"

namespace pullback::detail::integration {

// A member's row of the solve's integer output.
struct Report {
  static constexpr Index fields = 6;

  Index status = 0;
  Index event = -1;
  Index steps = 0;
  Index rejected = 0;
  Index evaluations = 0;
  Index switches = 0;
};

struct Progress {
  [[nodiscard]] bool is_before(double a, double b) const { return direction * a < direction * b; }

  double t = 0;
  double last = 0;  // The end of the span.
  double direction = 1;
  double rtol = 0;
  const double* output_times = nullptr;
  std::int32_t next_output = 0;
  Report report;
  Index last_guard = -1;     // The last to be crossed.
  std::exception_ptr cause;  // What f or an action raised, if that made the solve fail.
};

class Course {
 public:
  // `paths` has an entry for each member of the call, or is null if nothing is to be recorded.
  Course(Group& group, const Results& results, Path* paths);

  // Both record nodes and carry them out. The steps must be ready for `Walk::finish_steps`.
  void step(const Node* nodes, Mask stepping, Mask interpolated);
  // From the time `before`, which is the lane's own or just short of it.
  void jump(int lane, double before, Jump jump);

  // Gives the outputs that are due at the lane's time.
  void report_outputs(int lane);
  // The slope to give with those outputs, from the dense output of a step that ends there.
  void note_slope(int lane, const Node& step);
  void finish(int lane, ode::Status status, int event = -1);
  // Finishes a lane whose numbers are not finite. `work` made them, and is repeated where its
  // checks can raise, to learn the cause.
  void fail_in(int lane, FunctionRef<void()> work);

  [[nodiscard]] bool is_running(int lane) const { return has(running, lane); }
  [[nodiscard]] double* state() const { return walk.stepper->state(); }

  Group& group;
  Walk walk;
  Guards guards;
  Progress lanes[max_width];
  Mask running = 0;
  // The lanes whose next crossing in time must be looked for again.
  Mask unscheduled = 0;

 private:
  void add(int lane, Node node, Jump jump);
  [[nodiscard]] Path* path(int lane) const {
    return paths_ == nullptr ? nullptr : paths_ + group.members[lane];
  }

  Path* paths_;
  std::vector<double> slopes_[max_width];
};

}  // namespace pullback::detail::integration
