// Products of arrays, all built from `matmul`, transposes and sums.
#pragma once

#include <optional>
#include <string_view>

#include "pullback/ops/shape/shape.h"

namespace pullback {

// NumPy's subscripts, with or without "->" and "...". An axis whose size is fixed at 1 broadcasts.
// The operands are contracted two at a time, the cheapest pair first.
Array einsum(std::string_view subscripts, const Arrays& operands);

// Sums over the last axis of `a` and the last but one of `b`, or its only one. A scalar multiplies.
Array dot(const Array& a, const Array& b);
// Sums over both last axes. A scalar multiplies.
Array inner(const Array& a, const Array& b);
// These two flatten their operands.
Array vdot(const Array& a, const Array& b);
Array outer(const Array& a, const Array& b);
Array kron(const Array& a, const Array& b);

// Sums over the last `count` axes of `a` and the first of `b`, or over the axes named.
Array tensordot(const Array& a, const Array& b, int count = 2);
Array tensordot(const Array& a, const Array& b, const Axes& a_axes, const Axes& b_axes);

// Of the vectors along `axis`. The other axes broadcast.
Array vecdot(const Array& a, const Array& b, int axis = -1);
Array cross(const Array& a, const Array& b, int axis = -1);

// The elements [i, i + offset] of two axes, as a new last axis, and their sum.
Array diagonal(const Array& x, std::int64_t offset, int axis1, int axis2);
Array trace(const Array& x, std::int64_t offset = 0, int axis1 = 0, int axis2 = 1);
// Diagonal `k` of a matrix, or the square matrix that has a vector there.
Array diag(const Array& x, std::int64_t k = 0);

}  // namespace pullback
