// Finds a jump of f that no guard shows, such as one inside a callback. Step control carries the
// solution across it, but its time would have no derivative. A second derivative needs as much of
// the first derivative of f, which jumps at the kink of sqrt(x^2), and so on.
#pragma once

#include <cstdint>

#include "pullback/ode/driver/member_progress.h"

namespace pullback::detail::integration {

// Whether f jumps within the lane's step, which has been attempted and completed.
bool has_hidden_jump(MemberProgress& course, int lane, const Node& step);

// Whether, under the lane's modes, a derivative of f that must be continuous grows without bound
// toward the lane's state, from before it (-1) or after it (1). The next derivative would then be
// the difference of two infinities.
bool has_infinite_slope(MemberProgress& course, int lane, double side);

// Of the slope of a first derivative on that side. It is unresolved if too much of its integral
// lies within the rounding of the crossing.
enum class Steepness : std::uint8_t { bounded, infinite, unresolved };
Steepness steepness_beside(MemberProgress& course, int lane, double side);

// For an attempt too short to cut, or to control the probe. If y stands still in it, so should the
// probe and f.
enum class Leap : std::uint8_t { none, of_probe, of_slope };
Leap leap_in(MemberProgress& course, int lane, const Node& step);

}  // namespace pullback::detail::integration
