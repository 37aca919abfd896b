// The checks that `require` leaves in a graph.
#pragma once

#include <string_view>

#include "pullback/graph/op.h"

namespace pullback::detail {

// Whether `require` made the operation, to raise this message.
bool is_check_with(const Op& op, std::string_view message);

}  // namespace pullback::detail
