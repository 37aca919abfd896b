#pragma once

#include "pullback/graph/array.h"

namespace pullback::elementwise {

// 1 / cosh(x)^2, the slope of tanh, with no overflow in it or in its derivatives.
Array sech_squared(const Array& x);

}  // namespace pullback::elementwise
