#pragma once

#include "pullback/graph/op.h"

namespace pullback::detail {

// Whether the operation is that of `checked_indices`. Its inputs are the indices and the size.
bool checks_indices(const Op& op);

}  // namespace pullback::detail
