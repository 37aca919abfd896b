// What the Bessel functions of fixed and of any order share.
#pragma once

#include <cstdint>

#include "pullback/graph/array.h"

namespace pullback::detail {

enum class Bessel : std::uint8_t { j, y, i, k, scaled_i, scaled_k };

// The value at any real order v. `scaled_i` is I exp(-|x|), and `scaled_k` is K exp(x).
double bessel_value(Bessel kind, double v, double x);

// The rest take and give float64. For `scaled_i`, x must not be negative.

// Of the order v = 0 or 1.
Array low_order_bessel(Bessel kind, int v, const Array& x);

// The slope of a scaled function. Its `difference` from the recurrences serves only until it
// begins to cancel.
Array scaled_bessel_slope(Bessel kind, const Array& v, const Array& x, const Array& difference);

// The derivative of `k` or `scaled_k` once in v, and `in_x` times in x.
Array bessel_k_order_slope(Bessel kind, const Array& v, const Array& x, int in_x = 0);

// |x|, as the argument of `scaled_i`. At 0 only the order 0 has a kink, and the others take the
// derivatives from the right.
Array distance_for_order(const Array& v, const Array& x);

}  // namespace pullback::detail
