// Running a loop again to see that it meets no infinite slope, which costs less than the masks that
// its derivative would otherwise carry.
#pragma once

#include "pullback/graph/node.h"

namespace pullback::detail {

// Whether the node is a loop on known numbers, none of whose steps is at a point of infinite slope.
bool runs_clear(const Node& node);

}  // namespace pullback::detail
