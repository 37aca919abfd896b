// Masks that a program keeps only because it cannot know beforehand that they are not needed.
#pragma once

#include "pullback/graph/op.h"

namespace pullback::detail {

// The `exposure` of a product (see `chain.h`). If the scalar `all_clear` holds, no operation of its
// pass is at a kink or an infinite slope, so a pass that knew the values would have exposed
// nothing.
Array precaution(const Array& exposure, const Array& all_clear);

// Whether the operation is that one. Its inputs are those two.
bool is_precaution(const Op& op);

}  // namespace pullback::detail
