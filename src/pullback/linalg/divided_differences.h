#pragma once

#include "pullback/linalg/arguments.h"

namespace pullback::linalg::detail {

using Elementwise = FunctionRef<Array(const Array&)>;

// The divided differences f[w_i0, ..., w_ik] of `order` k, for all indices: the last axis of `w`
// becomes k + 1 axes. They stay accurate where the points coincide, or nearly do.
Array divided_differences(Elementwise f, const Array& w, int order);

}  // namespace pullback::linalg::detail
