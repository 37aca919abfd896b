// Arithmetic on sizes, and the check that two agree.
#pragma once

#include <string>

#include "pullback/core/function_ref.h"
#include "pullback/graph/array.h"

namespace pullback {

Size operator+(const Size& a, const Size& b);
Size operator-(const Size& a, const Size& b);
Size operator*(const Size& a, const Size& b);
// Rounds down.
Size operator/(const Size& a, const Size& b);
Size min_size(const Size& a, const Size& b);
Size max_size(const Size& a, const Size& b);
Size element_count(const Shape& shape);

// `x`, with `size` as the size of its `axis`. If the two differ, raises a ShapeError that begins
// with `complaint()`: at once if both are fixed, and otherwise when the program runs.
Array conform(const Array& x, int axis, const Size& size, FunctionRef<std::string()> complaint);
// The same for the rank and every axis.
Array conform(const Array& x, const Shape& shape, FunctionRef<std::string()> complaint);

}  // namespace pullback
