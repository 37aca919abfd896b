// Arrays beyond their ends, and filters along one axis.
#pragma once

#include "pullback/ops/products/correlation/correlation.h"
#include "pullback/ops/shape/repeat.h"

namespace pullback::detail {

// The element of an axis that each position repeats, within it or beyond. Positions are whole
// numbers of any dtype. With `constant` it is the nearest.
Array folded(const Array& positions, const Size& length, PadMode mode);

// `pad` along one axis, which keeps the other sizes as they are even where the widths are open.
Array extended(const Array& x, int axis, const Size& before, const Size& after, PadMode mode,
               const Array& fill = 0);

// A correlation over all the axes, with `a` extended as far as the windows read it.
Array extended_correlation(Array a, const Array& v, std::vector<Window> windows, PadMode mode,
                           const Array& fill);

// The same with a vector, along an axis that counts from the front.
Array correlation_along(const Array& x, const Array& weights, int axis, const Window& window,
                        PadMode mode = PadMode::constant, const Array& fill = 0);

}  // namespace pullback::detail
