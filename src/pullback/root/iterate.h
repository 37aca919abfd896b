#pragma once

#include "pullback/graph/graph.h"

namespace pullback::detail {

// The state of a search begins with three scalars.
enum Slot : std::uint8_t {  // NOLINT(cppcoreguidelines-use-enum-class): they are indices.
  status_slot,              // An int64, which is 0 while the search goes on.
  steps_slot,               // An int64.
  retreat_slot,             // A float64: the fraction of its move that the step is to make.
};

// If the numbers make a step fail, as when a solve in it blows up, the state stays but for these:
// the step is counted, and the fraction shrinks by this factor. If it is 0, the error is raised.
inline constexpr double retreat_factor = 0.125;
// The status if such a step was the last.
inline constexpr std::int64_t out_of_steps = 2;

// The part of `x` that belongs to a member, counted in row-major order over the first `axes`.
Tensor member_of(const Tensor& x, int axes, std::int64_t member);

// Whether a step may retreat from such an error.
bool is_caused_by_numbers(ErrorKind kind);

// Applies `step` to `state` while its status is 0. That must end within `max_steps`, and nothing
// may be differentiated. `step` is traced once, and must keep the types.
//
// Unlike `while_loop`, under `vmap` it runs the members on lanes, each pack for as long as its own
// slowest needs; and inside a right-hand side it is a loop in the same machine code.
Arrays iterate(ArraysFunction step, const Arrays& state, std::int64_t max_steps);

}  // namespace pullback::detail
