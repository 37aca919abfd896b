// The short series in the densities, of float64. Each is one operation, and so is each of its
// derivatives. Spelled out in arithmetic, they would be most of the graph of a fourth derivative.
#pragma once

#include "pullback/graph/array.h"

namespace pullback::stats::detail {

// Shapes from here on are large. Below it the terms of a plain formula are under 300 near the
// peak, and lose less than 1e-13. From it on, four terms of Stirling's series are exact.
inline constexpr double large_shape = 64;

// log(x!) - (x + 1/2) log(x) + x - log(2 pi) / 2, for a large x.
Array stirling_rest(const Array& x);

// digamma(x) - log(x), for a large x.
Array digamma_rest(const Array& x);

// The logarithm of the peak of Student's density over the normal one's, for a large df.
Array student_rest(const Array& df);

inline constexpr double small_ratio = 1e-3;

// log(1 + u) / u, for u below `small_ratio`.
Array log1p_ratio(const Array& u);

}  // namespace pullback::stats::detail
