// The numbers of a correlation, by direct sums or by Fourier transforms.
#pragma once

#include <cstdint>

#include "pullback/core/tensor.h"

namespace pullback::detail {

// However the sums are taken, integers are exact, and NaN and inf reach only the outputs of which
// they are terms.
enum class Summation : std::uint8_t {
  // The cheaper way. Each output is accurate beside the magnitudes of its own terms.
  accurate,
  direct,
  // The cheaper way. Each output is accurate beside the largest.
  fastest,
};

// y[k] is the sum over j of a[k + j + offsets] v[j], where both exist. Along each of the first
// `members` axes the three have one size, and are matched slice by slice. All are float64 or int64.
struct Correlation {
  Tensor a;
  Tensor v;
  Tensor y;      // Its last stride is 1.
  Dims offsets;  // For every axis.
  int members = 0;

  [[nodiscard]] int rank() const { return y.rank(); }
  // The terms of an output along an axis, if none is missing.
  [[nodiscard]] std::int64_t taps(int axis) const { return axis < members ? 1 : v.dim(axis); }
};

// Fills `y`, which is row-major. With `zero_wins`, a term is zero if either factor is.
void sum_terms(Correlation sums, Summation summation, bool zero_wins);

}  // namespace pullback::detail
