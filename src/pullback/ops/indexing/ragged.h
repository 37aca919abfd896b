// Arrays whose length depends on the data, but whose first and last slices can be had without it.
// Indexing finds those, so `x[-1]` skips the rest, and works under `vmap`.
#pragma once

#include <string>

#include "pullback/core/function_ref.h"
#include "pullback/ops/indexing/index.h"
#include "pullback/ops/shape/shape.h"

namespace pullback::detail {

// `count` as a size. `refusal` is the error if a `vmap` maps it.
Size unmapped_size(const Array& count, const std::string& refusal);

// The arrays that `whole` makes for the size `count`, which each has along its entry in `axes`.
// `end` gives their first slices or their last, still with that axis, and must not raise if there
// are none. `refusal` is the error if `count` is mapped by a `vmap`, and more than the ends is
// read.
Arrays ragged(const Array& count, FunctionRef<Arrays(const Size& count)> whole,
              FunctionRef<Arrays(bool last)> end, const Axes& axes, const std::string& refusal);

// x[indices], if `ragged` made x and the indices take one of its ends or its whole length.
// Otherwise undefined.
Array index_ragged(const Array& x, const Indices& indices);

}  // namespace pullback::detail
