// The operations under the distributions. Each gives the same bits plain and compiled.
#pragma once

#include "pullback/graph/array.h"

namespace pullback::random::detail {

// Threefry-2x32 with 20 rounds (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as
// 1, 2, 3", 2011), elementwise. Each int64 holds two words, the first in its high half.
Array threefry(const Array& key, const Array& counter);

// The normal quantile of (k + 1/2) / 2^52, where k is the high 52 of the `bits`.
Array normal_from_bits(const Array& bits);

// floor(span f), where f is the binary fraction with the 128 digits `high` and `low`. All are read
// as unsigned. No value is more likely than another by as much as one part in 2^64.
Array scale_fraction(const Array& high, const Array& low, const Array& span);

// The order that Fisher and Yates's shuffle gives when element i changes places with element
// partners[i], which is in [0, i].
Array shuffled_order(const Array& partners);

// The first elements of 0, 1, 2, ... after element i has changed places with element partners[i],
// which is i or more, for each i in turn. The cost follows the number of partners alone.
Array distinct_picks(const Array& partners);

// `log` and `exp` of float64.
Array portable_log(const Array& x);
Array portable_exp(const Array& x);

// The rest make each element from its own fraction in (0, 1), which also keys any further random
// numbers that it needs. All are float64. A parameter outside its range gives some finite number.

// log(x / s), for a gamma draw x of shape `a`, where s is `a`, or 1 if that is more. Unlike log x,
// it keeps the digits of a draw's distance from a large mean.
Array gamma_draw(const Array& fractions, const Array& a);
// Its derivative in `a` at a fixed quantile.
Array gamma_draw_slope(const Array& a, const Array& draw);
inline constexpr double smallest_shape = 1e-300;  // Its logarithms of draws are still finite.

Array poisson_draw(const Array& fractions, const Array& mean);
Array binomial_draw(const Array& fractions, const Array& n, const Array& p);
inline constexpr double largest_count = 9e15;  // Every draw is below 2^53, and so exact.

}  // namespace pullback::random::detail
