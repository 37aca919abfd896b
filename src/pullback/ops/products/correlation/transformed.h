// A correlation of finite floats by Fourier transforms, block by block.
#pragma once

#include "pullback/ops/products/correlation/sums.h"

namespace pullback::detail {

// In the unit of `direct_cost`.
double transformed_cost(const Correlation& sums);
// No correlation costs less than this by transforms.
inline constexpr double least_transformed_cost = 4e5;

// Whole numbers come out exact if the product of the operands' norms is at most 2 to this power.
// The error is then below 1/4 by the usual bound, of a few roundings for each pass of a transform.
inline constexpr int exact_bits = 42;

enum class Finish : std::uint8_t {
  none,
  round,      // To whole numbers.
  sum_small,  // Outputs that the transforms' errors would swamp are summed directly.
};

// The last strides must be 1, and the last axis must have two outputs and two taps at least.
void sum_by_transforms(const Correlation& sums, Finish finish);

}  // namespace pullback::detail
