// Formulas for the operations that read or write evenly spaced slices. An axis counts from the end.
#pragma once

#include "pullback/graph/formula.h"

namespace pullback::detail {

bool range_fits(std::int64_t start, std::int64_t step, std::int64_t count, std::int64_t length);

// The place of each of `count` slices, along an axis of `length`. Empty unless they are known to
// fit.
PlaceFunction range_places(Extent length, Extent count, int axis, std::optional<std::int64_t> start,
                           std::int64_t step);

// For the sum of `count` inputs, each padded with zeros. The next `count` inputs are their starts.
void lower_pieces(Formula& formula, std::size_t count, int axis, std::int64_t step);

}  // namespace pullback::detail
