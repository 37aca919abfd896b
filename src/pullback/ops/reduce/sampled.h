// Calculus on samples, polynomials and convolution.
#pragma once

#include <cstdint>

#include "pullback/graph/array.h"

namespace pullback {

// Differences of neighbours, taken `n` times. `prepend` and `append` extend the axis first.
Array diff(const Array& x, int n = 1, int axis = -1, const Array& prepend = {},
           const Array& append = {});

// In these three, `x` is the samples' spacing if it is a scalar. Otherwise it is their places: a
// vector, or an array that broadcasts against `y`.

Array trapezoid(const Array& y, const Array& x = 1.0, int axis = -1);
// The integral up to each sample but the first, or with `include_initial` from 0 at the first.
Array cumulative_trapezoid(const Array& y, const Array& x = 1.0, int axis = -1,
                           bool include_initial = false);
// NumPy's finite differences: of second order inside, and of `edge_order` 1 or 2 at the ends.
Array gradient(const Array& y, const Array& x = 1.0, int axis = -1, int edge_order = 1);

// The coefficients run along the first axis, from the highest power down.
Array polyval(const Array& coefficients, const Array& x);

// Every overlap; as many as the longer vector has, centred; or complete overlaps alone.
enum class Overlap : std::uint8_t { full, same, valid };

// Of vectors, by direct sums or by transforms, whichever is cheaper.
Array convolve(const Array& a, const Array& v, Overlap mode = Overlap::full);
Array correlate(const Array& a, const Array& v, Overlap mode = Overlap::valid);

}  // namespace pullback
