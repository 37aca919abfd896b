// Arithmetic on sizes, and checks that may have to wait until the program runs.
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

namespace detail {

// Raises `message` unless the bool scalar `ok` holds: at once if it is known, and otherwise when
// the program runs. Each "{}" in the message becomes the next of the scalar `values`. Returns `ok`,
// for an operation to take as an input if it must not run before the check.
Array require(const Array& ok, ErrorKind kind, std::string message, const Arrays& values = {});

}  // namespace detail
}  // namespace pullback
