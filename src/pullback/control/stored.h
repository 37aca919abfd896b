// Slices whose number is known only once they have been made, such as those of a while loop in a
// scan. They leave an operation as one array of the table's shape, stored as slices.
#pragma once

#include "pullback/graph/op.h"

namespace pullback::detail {

// The slices along `axis` that `stored` holds: none if it is `zeros`, and all if it is dense, as it
// is for the members of a `vmap`.
Cotangent stored_slices(const Array& stored, int axis);

// Whether the operation's result depends on how its input is stored, which copying would change.
bool reads_storage(const Op& op);
// Whether it gives the count or the indices of stored slices, and so reads none of their numbers.
bool tells_of_storage(const Op& op);

// Whether the tensor is what `zeros` gives.
bool is_repeated_zero(const Tensor& x);

}  // namespace pullback::detail
