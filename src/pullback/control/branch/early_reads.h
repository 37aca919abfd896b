#pragma once

#include "pullback/core/function_ref.h"
#include "pullback/graph/op.h"

namespace pullback::detail {

// `apply_cond` for the reverse pass of a branch, which has been given `cotangents`. If it needs
// only parts of a large array among the `primals`, a first branch reads those. So a loop around it
// stacks the parts, and not the array.
Arrays apply_reverse_cond(const Array& predicate, FunctionRef<Arrays(bool)> branch,
                          const Arrays& primals, const Cotangents& cotangents);

}  // namespace pullback::detail
