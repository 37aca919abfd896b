#pragma once

#include "pullback/graph/array.h"

namespace pullback::optim {

// Scales all of `grads` by one factor, so that their joint Euclidean norm is at most `max_norm`.
// Slices stay slices. One element that is not finite makes the factor NaN.
Arrays clip_by_global_norm(const Arrays& grads, const Array& max_norm);

}  // namespace pullback::optim
