// How much of f is rounding.
#pragma once

#include "pullback/ode/stepping/group.h"

namespace pullback::detail::integration {

// The precision in which f computes.
double epsilon_of(const Group& group);

// What rounding y would change in each row of a lane's f. A slope that is a difference of equal
// terms is no larger than that. It is scaled down from changes of y by this many `roundings`. Few
// show f's own rounding too, and many make light of a jump that they cross.
Rows slope_roundings(Group& group, int lane, double t, const double* y, double roundings);

}  // namespace pullback::detail::integration
