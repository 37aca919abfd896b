// A correlation term by term. The last strides of its operands must be 1.
#pragma once

#include "pullback/ops/products/correlation/sums.h"

namespace pullback::detail {

// In terms of a direct sum along one axis.
double direct_cost(const Correlation& sums);

void sum_directly(const Correlation& sums, bool zero_wins);

// Of the box of outputs from `origin` on, sums again each one whose terms' magnitudes may add up to
// less than `floor`. The operands are finite floats.
void sum_small_outputs(const Correlation& sums, const Dims& origin, const Dims& box, double floor);

}  // namespace pullback::detail
