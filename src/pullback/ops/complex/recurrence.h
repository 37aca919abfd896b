#pragma once

#include "pullback/graph/array.h"

namespace pullback::detail {

// The running product of complex numbers along `axis`. It begins anew where `starts`, if that is
// defined, holds. It is exact at zeros, at every order.
Array complex_cumprod(const Array& z, int axis, const Array& starts = {});

}  // namespace pullback::detail
