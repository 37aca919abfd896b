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

}  // namespace pullback::random::detail
