// An equality may hold at the very point of a crossing, as in where(x == 0, 0.5, x > 0). That moves
// no solution, but f has a value there that belongs to neither side, and the jump in a derivative
// is the difference between the sides. So they are taken beyond the tie. The same keeps the stages
// off a point at which a derivative has an infinite slope. A plain solve needs neither.
#pragma once

#include "pullback/ode/driver/member_progress.h"

namespace pullback::detail::integration {

// For a crossing in time, which has these two neighbouring times: the nearest that are clear of a
// tie. They go no further than `earliest` and the end of the span.
double before_tie(MemberProgress& course, int lane, double inside, double earliest);
double after_tie(MemberProgress& course, int lane, double outside);

// The same for a crossing within the step that has been attempted, in fractions of that.
double before_tie(MemberProgress& course, int lane, const Node& step, double inside);
double after_tie(MemberProgress& course, int lane, const Node& step, double outside);

}  // namespace pullback::detail::integration
