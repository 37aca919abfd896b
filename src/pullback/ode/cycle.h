#pragma once

#include "pullback/ode/posed.h"

namespace pullback::detail::integration {

// The solver's state at the start of the cycle that the solution approaches. The times of the
// outputs are not read.
Array cycle_approached(const Posed& posed, const Array& period, bool raises);

}  // namespace pullback::detail::integration
