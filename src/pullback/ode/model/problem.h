// A model at fixed sizes, with its switches found.
#pragma once

#include <memory>
#include <vector>

#include "pullback/ode/model/graph_part.h"
#include "pullback/ode/model/jacobian_pattern.h"
#include "pullback/ode/model/model.h"
#include "pullback/ode/switches/smooth_parts.h"
#include "pullback/ode/switches/switches.h"

namespace pullback::detail::integration {

class System;

class Problem {
 public:
  // `sizes` holds the value of each parameter that is a size.
  Problem(const Model& model, Index size, TensorTypes parameter_types, Tensors sizes,
          Sharpness sharpness);

  // These apply the user's functions to traced arrays. A parameter that a function does not read
  // may be undefined.
  [[nodiscard]] Array slope(const Array& t, const Array& y, const Array& modes,
                            const Arrays& parameters) const;
  // The margins of the switches, and after them the conditions of the events.
  [[nodiscard]] Array guards(const Array& t, const Array& y, const Array& modes,
                             const Arrays& parameters) const;
  // Those of the groups from `first` to before `end`, as a function for `apply`.
  [[nodiscard]] GraphPart some_guards(std::size_t first, std::size_t end) const;
  [[nodiscard]] static Array apply(const GraphPart& function, const Array& t, const Array& y,
                                   const Array& modes, const Arrays& parameters);
  // All the guards, with zero for each group that depends on the state.
  [[nodiscard]] Array timed_guards(const Array& t, const Array& modes,
                                   const Arrays& parameters) const;
  // The values of f that can hold a pulse, on the way from t and perhaps from y, as one vector.
  [[nodiscard]] Array pulses(const Array& t, const Array& y, const Array& modes,
                             const Arrays& parameters, bool with_state) const;
  [[nodiscard]] bool has_pulses(bool with_state) const {
    return !pulse_values_[with_state].empty();
  }
  // The modes that are right at (t, y), except that those with a guard `held` stay as they are.
  [[nodiscard]] Array decide(const Array& t, const Array& y, const Array& modes, const Array& held,
                             const Arrays& parameters) const;
  [[nodiscard]] Array act(int event, const Array& t, const Array& y, const Array& index,
                          const Arrays& parameters) const;

  // The parameters that f, `guards` and the actions of `events` read. Some may repeat.
  [[nodiscard]] std::vector<int> parameters_read(const GraphPart& guards,
                                                 const std::vector<int>& events) const;

  // It is found at first use. Raises ValueError if it is too large.
  [[nodiscard]] const JacobianPattern& jacobian() const;

  [[nodiscard]] const GuardGroup& group_of(Index guard) const;
  // That of an event's condition, or -1 for a scheduled event.
  [[nodiscard]] Index guard_of(int event) const;
  [[nodiscard]] SourceLine line_of(Index guard) const { return group_of(guard).line; }

  const Model& model;
  const Index size;
  const TensorTypes parameter_types;

  Index mode_count = 0;
  Index switch_guard_count = 0;
  Index guard_count = 0;
  std::vector<GuardGroup> groups;
  // For each guard after those of the switches, its event.
  std::vector<int> watched_events;
  bool is_autonomous = false;
  bool has_loose_kinks = false;
  bool is_arbitrary = false;       // Whether f has a callback or a root.
  std::optional<Suspect> suspect;  // It may jump where no guard shows it.
  std::optional<SourceLine> hidden_switch;

  Recent<System> systems;

 private:
  [[nodiscard]] Arrays call(const Traced& function, Arrays arguments,
                            const Arrays& parameters) const;
  [[nodiscard]] Graph staged(const ArrayTypes& arguments, ArraysFunction f) const;
  void find_switches();

  Tensors sizes_;
  Sharpness sharpness_;
  // From (t, y, parameters...) to the slope and the conditions.
  Graph plain_;
  // From (t, y, modes, parameters...) to the slope, and then a vector for each group of guards.
  GraphCutter frozen_;
  GraphPart slope_;
  Once<JacobianPattern> jacobian_;
  ValueIds pulse_values_[2];  // Of the frozen graph: from t alone, and from y too.
};

}  // namespace pullback::detail::integration
