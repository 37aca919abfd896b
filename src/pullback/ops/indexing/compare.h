// Questions about order, membership and equality.
#pragma once

#include <optional>

#include "pullback/graph/array.h"

namespace pullback {

// An arrangement in which the elements at the places `kth` are those that `sort` puts there, with
// none larger before them and none smaller after. Without an axis, `x` is flattened.
Array partition(const Array& x, const Array& kth, std::optional<int> axis = -1);
Array argpartition(const Array& x, const Array& kth, std::optional<int> axis = -1);

// Whether each element of `x` equals one of `members`, in n log n. NaN equals nothing.
Array isin(const Array& x, const Array& members);

// A bool scalar: whether the shapes and the elements are the same.
Array array_equal(const Array& a, const Array& b, bool equal_nan = false);

// Whether each imaginary part differs from zero, and whether it does not.
Array iscomplex(const Array& x);
Array isreal(const Array& x);

}  // namespace pullback
