// The running totals of the parts of a region's rows.
#pragma once

#include "pullback/core/tensor.h"
#include "pullback/ir/fold.h"

namespace pullback::detail::compiler {

// Each element is the total of no terms.
Tensor empty_totals(const TensorType& type, Fold fold);

// Folds the parts in order, and may overwrite them.
Tensor merged_totals(const Tensors& parts, Fold fold, DType result);

}  // namespace pullback::detail::compiler
