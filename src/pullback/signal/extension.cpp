#include "pullback/signal/extension.h"

#include "pullback/ops/elementwise/arithmetic.h"
#include "pullback/ops/indexing/take.h"
#include "pullback/ops/shape/create.h"
#include "pullback/ops/shape/size.h"

namespace pullback::detail {
namespace {

bool is_plain_zero(const Array& x) {
  return !x.is_traced() && x.has_value() && !(x != 0).item<bool>();
}

}  // namespace

Array folded(const Array& positions, const Size& length, PadMode mode) {
  if (mode == PadMode::constant || mode == PadMode::edge) {
    return minimum(maximum(positions, 0), length - 1);
  }
  if (mode == PadMode::wrap) {
    return remainder(positions, length);
  }
  const Size period = mode == PadMode::reflect ? max_size(length * 2 - 2, 1) : length * 2;
  const Array phase = remainder(positions, period);
  return minimum(phase, subtract(mode == PadMode::reflect ? period : period - 1, phase));
}

Array extended(const Array& x, int axis, const Size& before, const Size& after, PadMode mode,
               const Array& fill) {
  if (before == 0 && after == 0) {
    return x;
  }
  const Size& length = x.shape(axis);
  const auto margin = [&](const Size& first, const Size& width) {
    if (mode != PadMode::constant) {
      return take(x, folded(add(arange(width), first), length, mode), axis);
    }
    Shape shape = x.shape();
    shape[axis] = width;
    return broadcast_to(astype(fill, x.dtype()), shape);
  };
  return concat({margin(Size(0) - before, before), x, margin(length, after)}, axis);
}

Array extended_correlation(Array a, const Array& v, std::vector<Window> windows, PadMode mode,
                           const Array& fill) {
  const bool is_implied = mode == PadMode::constant && is_plain_zero(fill);
  for (int axis = 0; axis < a.rank() && !is_implied; ++axis) {
    auto& [offset, length] = windows[axis];
    const Size n = a.shape(axis);
    if (v.shape(axis) == 1) {
      continue;
    }
    // An empty axis has nothing to repeat, and no outputs.
    const auto width = [&n](const Size& wanted) { return max_size(wanted, 0) * min_size(n, 1); };
    const Size before = width(Size(0) - offset);
    a = extended(a, axis, before, width(offset + length + v.shape(axis) - 1 - n), mode, fill);
    offset = offset + before;
  }
  return correlation(a, v, windows);
}

Array correlation_along(const Array& x, const Array& weights, int axis, const Window& window,
                        PadMode mode, const Array& fill) {
  std::vector<Window> windows;
  for (const Size& size : x.shape()) {
    windows.push_back({0, size});
  }
  windows[axis] = window;
  Axes sources(x.rank(), new_axis);
  sources[axis] = 0;
  const Array kernel = rearrange(weights, std::move(sources), Shape(x.rank() - 1, 1));
  return extended_correlation(x, kernel, std::move(windows), mode, fill);
}

}  // namespace pullback::detail
