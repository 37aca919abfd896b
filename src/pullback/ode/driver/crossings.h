// What happens where a guard is crossed or an event is due: modes change, actions apply, and the
// jumps that the derivatives need are recorded.
#pragma once

#include <vector>

#include "pullback/ode/driver/course.h"

namespace pullback::detail::integration {

class Crossings {
 public:
  // The side of a crossing on which the old modes still hold.
  struct Approach {
    double t = 0;
    std::vector<double> offset;  // From the lane's state. Empty for zero.
    bool is_noise = false;       // Whether rounding errors alone have moved the margin.
  };

  explicit Crossings(Course& course);

  // Decides the first modes, and the side of each event.
  void begin(int lane);
  // For a lane that has just passed a guard. `step` is the length of the step that found it, or
  // zero if the clock did.
  void cross(int lane, const Approach& approach, double step);
  void fire_scheduled(int lane, int event, Index index);
  // After a step: an event whose condition has left zero takes a side, and needs no more slack.
  void update_events(Mask lanes);

 private:
  struct History {
    double last_time = 0;
    // How many crossings in a row have come with next to no time between them.
    Index stalls = 0;
    // The guard of an event whose action left its condition at zero, and when.
    Index touching = -1;
    double touch_time = 0;
    double longest_flight = 0;  // Between such touches.
    bool has_waiting = false;
  };

  void cross_events(int lane, const Approach& approach, double step);
  // Returns false if no mode changes.
  bool cross_switch(int lane, const Approach& approach, const std::vector<Index>& crossed);
  std::vector<ModeChange> first_changes(int lane, const Approach& approach,
                                        const std::vector<Index>& crossed);
  // The guard of the first event that the new modes would fire, or -1.
  Index event_set_off(int lane, const Jump& jump);
  [[nodiscard]] bool fires(int lane, Index guard) const;
  void fire(int lane, const Approach& approach, Index event_guard, Index crossed_guard);
  void act(int lane, double before, Jump jump);
  void update_lane_events(int lane);
  void arm(int lane, Index guard, bool is_touching);

  std::vector<ModeChange> changes_at(int lane, const double* y);
  const double* near_state(int lane, const Approach& approach);
  void evaluate_slope(int lane, double t, const double* y, const Rows& slope);
  [[nodiscard]] bool is_finite(const Rows& state, int lane) const;
  bool is_continuous(int lane, const Approach& approach, const Jump& jump);
  // Completes a jump at a guard, and returns the time that it starts from.
  double aim(int lane, const Approach& approach, Index guard, Jump& jump);

  Course& course_;
  Group& group_;
  Guards& guards_;
  const Problem& problem_;
  const int order_;
  History histories_[max_width];
  Rows near_;
  Rows slopes_[2];
};

}  // namespace pullback::detail::integration
