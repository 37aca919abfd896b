// The product of two matrices of any strides, in which a zero may win over inf and NaN.
#pragma once

#include "pullback/core/matrix.h"

namespace pullback::detail {

enum class NanPolicy : std::uint8_t { ignore, report, zero_wins };

// c = a b, or with `adds`, c += a b, for float and double. None may be empty. Returns whether `c`
// has a NaN, if the policy is to report that.
template <class T>
bool multiply_strided(Matrix<T> a, Matrix<T> b, Matrix<T> c, bool adds, NanPolicy policy);

// A plain product makes NaN of 0 * inf and 0 * NaN, so this sums the elements that are NaN again.
template <class T>
void let_zeros_win(Matrix<T> a, Matrix<T> b, Matrix<T> c);

}  // namespace pullback::detail
