// Real linear maps, extended to complex arrays.
#pragma once

#include "pullback/core/function_ref.h"
#include "pullback/graph/array.h"

namespace pullback::detail {

// f(real z) + i f(imag z), or f(z) for a real array.
Array by_parts(const Array& z, FunctionRef<Array(const Array&)> f);

// A product f that is linear in each factor, from up to four products of real ones.
Array bilinear(const Array& a, const Array& b, FunctionRef<Array(const Array&, const Array&)> f);

}  // namespace pullback::detail
