// Elementwise arithmetic, comparison and selection, with NumPy's promotion and broadcasting.
#pragma once

#include "pullback/graph/array.h"

namespace pullback {

// The dtype of an operation on `arrays`. A weak scalar counts only by its kind.
DType result_type(const Arrays& arrays);
// The result is not weak.
Array astype(const Array& x, DType dtype);

Array add(const Array& a, const Array& b);
Array subtract(const Array& a, const Array& b);
Array multiply(const Array& a, const Array& b);
Array divide(const Array& a, const Array& b);
Array floor_divide(const Array& a, const Array& b);
// Has the sign of `b`.
Array remainder(const Array& a, const Array& b);
Array pow(const Array& a, const Array& b);
Array negative(const Array& x);
Array square(const Array& x);
// abs'(0) = 0.
Array abs(const Array& x);
Array sign(const Array& x);
Array floor(const Array& x);
// NaN wins, and a tie shares the derivative equally.
Array maximum(const Array& a, const Array& b);
Array minimum(const Array& a, const Array& b);

// The product of a tangent or cotangent with a partial: zero in either factor wins over inf and
// NaN. It keeps a branch that is not taken out of the derivative, in every mode and order.
Array chain(const Array& a, const Array& b);

Array equal(const Array& a, const Array& b);
Array not_equal(const Array& a, const Array& b);
Array less(const Array& a, const Array& b);
Array less_equal(const Array& a, const Array& b);
Array greater(const Array& a, const Array& b);
Array greater_equal(const Array& a, const Array& b);
Array isnan(const Array& x);
Array isfinite(const Array& x);

// On bools these are the logical operations.
Array bitwise_and(const Array& a, const Array& b);
Array bitwise_or(const Array& a, const Array& b);
Array bitwise_xor(const Array& a, const Array& b);
Array bitwise_invert(const Array& x);

Array where(const Array& condition, const Array& if_true, const Array& if_false);

// The operators differ from the functions in one way: on weak scalars alone they stay weak.
Array operator+(const Array& a, const Array& b);
Array operator-(const Array& a, const Array& b);
Array operator*(const Array& a, const Array& b);
Array operator/(const Array& a, const Array& b);
Array operator-(const Array& x);

inline Array operator==(const Array& a, const Array& b) { return equal(a, b); }
inline Array operator!=(const Array& a, const Array& b) { return not_equal(a, b); }
inline Array operator<(const Array& a, const Array& b) { return less(a, b); }
inline Array operator<=(const Array& a, const Array& b) { return less_equal(a, b); }
inline Array operator>(const Array& a, const Array& b) { return greater(a, b); }
inline Array operator>=(const Array& a, const Array& b) { return greater_equal(a, b); }
inline Array operator&(const Array& a, const Array& b) { return bitwise_and(a, b); }
inline Array operator|(const Array& a, const Array& b) { return bitwise_or(a, b); }
inline Array operator^(const Array& a, const Array& b) { return bitwise_xor(a, b); }
inline Array operator~(const Array& x) { return bitwise_invert(x); }

namespace detail {

// An arithmetic function, called as an operator.
Array apply_operator(Array (*function)(const Array&, const Array&), const Array& a, const Array& b);

}  // namespace detail
}  // namespace pullback
