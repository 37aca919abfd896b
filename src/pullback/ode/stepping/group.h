// The members that advance side by side, with their parameters and their modes.
#pragma once

#include "pullback/core/host.h"
#include "pullback/ode/system/call.h"

namespace pullback::detail::integration {

class Group {
 public:
  Group(const Call& call, Index first, int width);

  [[nodiscard]] Rows new_state() const { return {system.rows, width}; }
  // A lane's elements of a term. Null if the term is zero.
  [[nodiscard]] const double* term(int source, unsigned block, int lane) const {
    const int place = system.derivative.find(source, block);
    return place < 0 ? nullptr : call.terms[place].of(members[lane]);
  }

  void run(FormKind kind, Routine::Buffers buffers, Mask lanes, Sweep sweep = Sweep::forward) {
    system.routine(kind, sweep).run(buffers, parameters, lanes);
  }

  // For each step. Looking at the clock costs a tenth of a step of compiled code.
  void poll_interrupt() {
    if (!system.runs_on_lanes() || ++steps_ % 16 == 0) {
      host::poll_interrupt();
    }
  }

  // f at a stage, and its transpose.
  void slope(const PerLane& t, const double* y, double* f, Mask lanes) {
    run(FormKind::slope, {t.values, modes_at(t, y, lanes), y, f}, lanes);
  }
  void pull_slope(const PerLane& t, const double* y, const double* f_bar, double* y_bar,
                  Mask lanes) {
    run(FormKind::slope, {t.values, modes_at(t, y, lanes), y, f_bar, y_bar}, lanes, Sweep::reverse);
  }

  // The modes that are right at (t, y), except for those with a guard that is `held`. The result
  // lasts until the next call.
  const Rows& decide(const PerLane& t, const double* y, Mask lanes);

  const Call& call;
  const System& system;
  const int width;
  const Index size;  // Of y.
  Index members[max_width] = {};
  const double* times[max_width] = {};  // Of the outputs.
  // The lanes that have a member to solve. Spare lanes repeat the last member's inputs.
  Mask occupied = 0;

  Parameters parameters;
  Rows modes;
  Rows held;  // Zero, except during a call of `decide`.
  // The lanes whose stages each decide their own modes, because the frozen ones gave NaN.
  Mask unfrozen = 0;
  // Those whose step does without the slopes of f, because they have no derivative at its start.
  Mask without_jacobian = 0;
  // Changes whenever the adaptive solve changes a lane's modes.
  Index mode_versions[max_width] = {};
  // The factor on the tangent of a time, for the next jump.
  PerLane time_weights = PerLane::all(1);

 private:
  const Index* assign_members(Index first);
  const double* modes_at(const PerLane& t, const double* y, Mask lanes) {
    return (unfrozen & lanes) == 0 ? modes.data() : unfrozen_modes(t, y, unfrozen & lanes);
  }
  const double* unfrozen_modes(const PerLane& t, const double* y, Mask lanes);

  Rows decided_;
  unsigned steps_ = 0;
};

}  // namespace pullback::detail::integration
