// Finds a jump of f that no guard shows, such as one inside a callback. Step control carries the
// solution across it, but its time would have no derivative.
#pragma once

#include "pullback/ode/driver/member_progress.h"

namespace pullback::detail::integration {

// Whether f jumps within the lane's step, which has been attempted and completed.
bool has_hidden_jump(MemberProgress& course, int lane, const Node& step);

}  // namespace pullback::detail::integration
