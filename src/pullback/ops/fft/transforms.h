// The transforms along one axis as operations. Their operands are floating or complex, and an axis
// counts from the end.
#pragma once

#include "pullback/core/fft.h"
#include "pullback/graph/array.h"

namespace pullback::detail {

// One of the first four kinds, whose result has `length` along the axis.
Array fourier(const Array& x, const Transform& transform, int axis, const Size& length);

// A cosine or sine transform of a real array.
Array trigonometric(const Array& x, const Transform& transform, int axis);

// The transform that undoes one of those, up to a factor.
Transform dual(Transform transform);

// `x`, with `factor` on the samples that a cosine or sine transform counts once and not twice.
Array scale_ends(const Array& x, const Transform& transform, int axis, double factor);

}  // namespace pullback::detail
