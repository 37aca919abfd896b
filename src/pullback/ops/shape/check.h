// The checks that `require` leaves in a graph.
#pragma once

#include <string_view>

#include "pullback/graph/op.h"

namespace pullback::detail {

// Whether `require` made the operation, to raise this message.
bool is_check_with(const Op& op, std::string_view message);

// A mixin beside `Op`, for a check whose result has the shape of its first input, and which looks
// at one element of each array at a time. It is not `slicewise`, since no element may be left out.
class ChecksEachElement {
 protected:
  ChecksEachElement() = default;
  ~ChecksEachElement() = default;
};

}  // namespace pullback::detail
