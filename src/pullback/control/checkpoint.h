#pragma once

#include "pullback/transforms/derivatives.h"

namespace pullback {

// `f`, of which reverse mode keeps the inputs alone, and computes the rest again when it gets
// there.
Function checkpoint(Function f);

}  // namespace pullback
