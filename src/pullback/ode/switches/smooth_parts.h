// What can still surprise a step once the modes are frozen. Both take the graph from (t, y, modes,
// parameters...) to the slope.
#pragma once

#include <optional>

#include "pullback/graph/graph.h"

namespace pullback::detail::integration {

// The values that hold the pulses of f: the last that can be bounded, on the way from t, and from y
// too if `with_state`. None if nothing on that way could make a pulse.
ValueIds pulse_values(const Graph& slope, bool with_state, bool has_kinks);

// Whether f has a callback or a root, which may do anything.
bool has_arbitrary_part(const Graph& slope);

// An operation that could make f jump at a place that moves with y or a parameter: one that cannot
// be seen into, or one with an infinite slope, as in x / sqrt(x^2).
struct Suspect {
  SourceLine line;
  bool is_arbitrary = false;  // As a callback or a `root` is, so that the jump may be of any size.
};

// The first that is arbitrary, or else the first.
std::optional<Suspect> first_suspect(const Graph& slope);

}  // namespace pullback::detail::integration
