// The operation behind every convolution.
#pragma once

#include "pullback/graph/array.h"
#include "pullback/ops/products/correlation/sums.h"

namespace pullback::detail {

// The outputs along one axis: output k begins at element k + offset of the first operand.
struct Window {
  Size offset;
  Size length;
};

// y[k] is the sum over j of a[k + j + offset] v[j], where both exist, along the last axes: one for
// each window. The operands' other axes must be identical. They are promoted, and may be complex.
// With `zero_wins`, the products are those of `chain`.
Array correlation(const Array& a, const Array& v, const std::vector<Window>& windows,
                  Summation summation = Summation::accurate, bool zero_wins = false);

}  // namespace pullback::detail
