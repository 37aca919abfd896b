// The elements of a symmetric matrix's inverse at its own entries, at the cost of its factors.
#pragma once

#include <span>

#include "pullback/sparse/kernels/supernodal.h"

namespace pullback::sparse::detail {

// Their mixed derivative along the symmetric parts of all the `directions`, of which there may be
// none. Each direction, and `result`, has a number for each entry.
void selected_inverse(const SupernodalFactors& factors, std::span<const double* const> directions,
                      double* result);

}  // namespace pullback::sparse::detail
