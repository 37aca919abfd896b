// NumPy's ways to join and split arrays, beyond `concat` and `stack`.
#pragma once

#include <optional>

#include "pullback/graph/array.h"

namespace pullback {

// These add axes of size 1: in front, except that a third axis goes last.
Array atleast_1d(const Array& x);
Array atleast_2d(const Array& x);
Array atleast_3d(const Array& x);

// Along the second axis, or the only one.
Array hstack(const Arrays& arrays);
// Along the first axis, with vectors as rows.
Array vstack(const Arrays& arrays);
// Along the third axis.
Array dstack(const Arrays& arrays);
// Along the second axis, with vectors as columns.
Array column_stack(const Arrays& arrays);
// Without an axis, both are flattened.
Array append(const Array& x, const Array& values, std::optional<int> axis = std::nullopt);

// The slices along `axis`, whose size must be fixed.
Arrays unstack(const Array& x, int axis = 0);
// Into `sections` parts of one size.
Arrays split(const Array& x, std::int64_t sections, int axis = 0);
// The same, but the first parts may be longer by one.
Arrays array_split(const Array& x, std::int64_t sections, int axis = 0);
// Into x[:places[0]], x[places[0]:places[1]], ..., x[places.back():].
Arrays split_at(const Array& x, const Shape& places, int axis = 0);

}  // namespace pullback
